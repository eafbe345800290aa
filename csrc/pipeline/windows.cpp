#include "pipeline/windows.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace parakeet {
namespace {

// In seconds.
constexpr double kLongPause = 2;         // It always ends a window, and is not heard.
constexpr double kMargin = 0.8;          // Of such a pause, kept on either side of the sound.
constexpr double kShortPause = 0.12;     // A cut that has this much quiet near it is between words.
constexpr double kShortestSound = 0.16;  // A click is shorter, and a word longer.
constexpr double kAbruptEdge = 0.1;
constexpr double kQuietMoment = 0.08;
constexpr double kHissLead = 1;
constexpr double kHissTail = 0.3;

constexpr float kQuietestLevel = -30;
constexpr float kLoudestLevel = 0;
constexpr int kLeadMoments = 2;
constexpr int kTailMoments = 3;
constexpr double kQuietDecibels = -20;

bool is_sound(float sample) { return sample != 0; }

float heard_level(const Window& window) { return std::clamp(window.activity.level(), kQuietestLevel, kLoudestLevel); }

// Given audio that begins or breaks off in mid-speech, the model tends to say nothing at all, or to invent an ending.
// So such edges are extended with the window's own quietest moment, played back and forth.
void soften_edges(const Engine& engine, Window& window) {
  const int64_t edge = to_samples(engine, kAbruptEdge);
  const bool starts_abruptly = window.activity.first_sound(0, window.length) < edge;
  const bool ends_abruptly = window.activity.last_sound(0, window.length) > window.length - edge;
  if (!starts_abruptly && !ends_abruptly) return;

  std::vector<float>& samples = window.samples;
  const int64_t span = to_samples(engine, kQuietMoment);
  const auto first = samples.begin() + window.activity.quietest(span, window.length - span, 0) - span / 2;
  std::vector<float> quiet(first, first + span);
  const double power = std::inner_product(quiet.begin(), quiet.end(), quiet.begin(), 1e-30) / static_cast<double>(span);
  const double allowed = std::pow(10, (window.activity.level() + kQuietDecibels) / 10);
  for (float& sample : quiet) sample *= static_cast<float>(std::sqrt(std::min(1.0, allowed / power)));

  for (int moment = 0; moment < kTailMoments; ++moment, std::reverse(quiet.begin(), quiet.end())) {
    if (ends_abruptly) samples.insert(samples.end(), quiet.begin(), quiet.end());
    if (!starts_abruptly || moment >= kLeadMoments) continue;
    samples.insert(samples.begin(), quiet.begin(), quiet.end());
    window.lead += span;
  }
}

}  // namespace

int64_t to_samples(const Engine& engine, double seconds) {
  return std::llround(seconds * engine.model().front_end.sample_rate());
}

Window make_window(const Engine& engine, const WindowRules& rules, Clip clip, int64_t start, const Activity* known) {
  const float* end = clip.samples + clip.count;
  const float* first = std::find_if(clip.samples, end, is_sound);
  while (end > first && !is_sound(end[-1])) --end;
  Window window;
  window.start = start + (first - clip.samples);
  window.activity = known && end - first == clip.count
                        ? *known
                        : Activity(engine.model().front_end, engine.kernels(), {first, end - first});
  // A word that is cut tight has only its own quietest part to stand out from.
  const int64_t shortest = to_samples(engine, kShortestSound);
  const int64_t sound = window.activity.amount(0, end - first, Activity::kSoundDecibels);
  if (end - first < shortest || sound < std::min(shortest, (end - first) / 8)) return window;

  window.samples.assign(first, end);
  window.length = end - first;
  if (rules.soft_edges) soften_edges(engine, window);
  // Features are normalised, so the level matters only where the guard in their logarithm buries quiet speech.
  const float change = heard_level(window) - window.activity.level();
  if (change != 0) {
    const float gain = std::pow(10.0F, change / 20);
    for (float& sample : window.samples) sample *= gain;
  }
  return window;
}

Window framed_in_hiss(const Engine& engine, const Window& window) {
  Window framed = window;
  framed.lead = to_samples(engine, kHissLead);
  framed.samples.resize(framed.lead + window.length + to_samples(engine, kHissTail));
  // The standard fixes this generator's values, but not those of its distributions.
  std::minstd_rand random;
  const double width = std::sqrt(12 * std::pow(10, (heard_level(window) + kQuietDecibels) / 10));
  for (float& sample : framed.samples) {
    sample = static_cast<float>(width * (static_cast<double>(random()) / std::minstd_rand::max() - 0.5));
  }
  const auto fade = static_cast<float>(to_samples(engine, kAbruptEdge));
  for (int64_t at = 0; at < window.length; ++at) {
    const float ramp = std::min(1.0F, static_cast<float>(std::min(at, window.length - 1 - at)) / fade);
    framed.samples[framed.lead + at] += ramp * ramp * window.samples[window.lead + at];
  }
  return framed;
}

void WindowPlanner::feed(Clip block) {
  const float* first = block.samples;
  const float* end = first + block.count;
  // So that padding shifts the words' times and changes nothing else.
  if (buffer_.empty()) first = std::find_if(first, end, is_sound);
  origin_ += first - block.samples;
  buffer_.insert(buffer_.end(), first, end);
}

std::optional<Window> WindowPlanner::next() {
  const auto samples = [&](double seconds) { return to_samples(engine_, seconds); };
  const int64_t overlap = samples(rules_.overlap);
  const int64_t margin = samples(kMargin);
  const int64_t longest = overlap_ + samples(rules_.longest);
  // Looking further ahead than the longest window keeps the last one from being a scrap.
  const int64_t horizon = longest + std::max(overlap, samples(kLongPause));
  const auto held = static_cast<int64_t>(buffer_.size());
  if (held <= horizon && !finished_) return std::nullopt;
  const bool sees_end = held <= horizon;
  const int64_t seen = std::min(held, horizon);
  const Activity activity(engine_.model().front_end, engine_.kernels(), {buffer_.data(), seen});

  const int64_t first_sound = activity.first_sound(0, seen);
  if (first_sound == seen && sees_end) return advance({}, held, 0);
  if (first_sound > overlap_ + 2 * margin) return advance({}, first_sound - margin, 0);

  const auto heard_until = [&](int64_t end) {
    return make_window(engine_, rules_, {buffer_.data(), end}, origin_, end == seen ? &activity : nullptr);
  };
  const int64_t pause = activity.first_pause(samples(kLongPause));
  if (pause < seen) {
    const int64_t cut = std::max(pause + margin, overlap_);
    return advance(heard_until(cut), cut, 0);
  }
  if (sees_end) return advance(heard_until(held), held, 0);
  const int64_t cut = activity.quietest(overlap_ + samples(rules_.shortest), longest);
  const int64_t reach = samples(kShortPause);
  if (overlap == 0 || activity.amount(cut - reach, cut + reach, Activity::kSoundDecibels) <= reach) {
    return advance(heard_until(cut), cut, 0);
  }
  // The cut may be inside a word, so both windows hear it.
  const int64_t next_start = activity.quietest(cut - overlap, cut - overlap / 2);
  return advance(heard_until(cut + overlap), cut, cut - next_start);
}

Window WindowPlanner::advance(Window window, int64_t cut, int64_t overlap) {
  window.cut = origin_ + cut;
  window.next_start = window.cut - overlap;
  buffer_.erase(buffer_.begin(), buffer_.begin() + (cut - overlap));
  origin_ += cut - overlap;
  overlap_ = overlap;
  window.ends_recording = finished_ && buffer_.empty();
  return window;
}

}  // namespace parakeet
