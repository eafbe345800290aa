#include "pipeline/windows.h"

#include <algorithm>
#include <cmath>

namespace parakeet {
namespace {

constexpr double kShortestSound = 0.15;  // A click is shorter, and a word longer.
constexpr float kLoudestLevel = 0;

bool is_sound(float sample) { return sample != 0; }

}  // namespace

int64_t to_samples(const Engine& engine, double seconds) {
  return std::llround(seconds * engine.model().front_end.sample_rate());
}

Window make_window(const Engine& engine, const WindowRules& rules, Clip clip, int64_t start) {
  const float* end = clip.samples + clip.count;
  const float* first = std::find_if(clip.samples, end, is_sound);
  while (end > first && !is_sound(end[-1])) --end;
  Window window;
  window.start = start + (first - clip.samples);
  window.activity = Activity(engine.model().front_end, engine.kernels(), {first, end - first});
  if (window.activity.amount(0, end - first, Activity::kSoundDecibels) < to_samples(engine, kShortestSound)) return window;

  window.samples.assign(first, end);
  // Features are normalised, so the level matters only where the guard in their logarithm buries quiet speech.
  const float level = window.activity.level();
  const float change = std::clamp(level, static_cast<float>(rules.quiet_level), kLoudestLevel) - level;
  if (change != 0) {
    const float gain = std::pow(10.0F, change / 20);
    for (float& sample : window.samples) sample *= gain;
  }
  return window;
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
  const int64_t context = samples(rules_.context);
  const int64_t margin = samples(rules_.margin);
  const int64_t longest = context_ + samples(rules_.longest);
  // Looking further ahead than the longest window keeps the last one from being a scrap.
  const int64_t horizon = longest + std::max(context, samples(rules_.long_pause));
  const auto held = static_cast<int64_t>(buffer_.size());
  if (held <= horizon && !finished_) return std::nullopt;
  const bool sees_end = held <= horizon;
  const int64_t seen = std::min(held, horizon);
  const Activity activity(engine_.model().front_end, engine_.kernels(), {buffer_.data(), seen});

  const int64_t first_sound = activity.first_sound(0, seen);
  if (first_sound == seen && sees_end) return advance({}, held, 0);
  if (first_sound > context_ + 2 * margin) return advance({}, first_sound - margin, 0);

  const auto heard_until = [&](int64_t end) { return make_window(engine_, rules_, {buffer_.data(), end}, origin_); };
  const int64_t pause = activity.first_pause(samples(rules_.long_pause));
  if (pause < seen) {
    const int64_t cut = std::max(pause + margin, context_);
    return advance(heard_until(cut), cut, 0);
  }
  if (sees_end) return advance(heard_until(held), held, 0);
  const int64_t cut = activity.quietest(context_ + samples(rules_.shortest), longest);
  return advance(heard_until(cut + context), cut, context);
}

Window WindowPlanner::advance(Window window, int64_t cut, int64_t context) {
  window.cut = origin_ + cut;
  buffer_.erase(buffer_.begin(), buffer_.begin() + (cut - context));
  origin_ += cut - context;
  context_ = context;
  window.ends_recording = finished_ && buffer_.empty();
  return window;
}

}  // namespace parakeet
