#include "pipeline/windows.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace parakeet {
namespace {

bool is_sound(float sample) { return sample != 0; }

float target_level(const WindowPolicy& policy, const Window& window) {
  return std::clamp(window.vad.level(), policy.quietest_db, policy.loudest_db);
}

void pad_edges(const Recogniser& recogniser, const PipelinePolicy& policy, Window& window) {
  const int64_t edge = recogniser.to_samples(policy.windows.abrupt_edge_seconds);
  const bool starts_abruptly = window.vad.first_sound(0, window.length) < edge;
  const bool ends_abruptly = window.vad.last_sound(0, window.length) > window.length - edge;
  if (!starts_abruptly && !ends_abruptly) return;

  std::vector<float>& samples = window.samples;
  const int64_t span = recogniser.to_samples(policy.windows.quiet_stretch_seconds);
  if (window.length < 2 * span) return;
  const auto first = samples.begin() + window.vad.quietest(span, window.length - span, false) - span / 2;
  std::vector<float> quiet(first, first + span);
  const double power = std::inner_product(quiet.begin(), quiet.end(), quiet.begin(), 1e-30) / static_cast<double>(span);
  const double allowed = std::pow(10, (window.vad.level() + policy.windows.padding_db) / 10);
  for (float& sample : quiet) sample *= static_cast<float>(std::sqrt(std::min(1.0, allowed / power)));

  for (int stretch = 0; stretch < policy.windows.tail_stretches; ++stretch, std::reverse(quiet.begin(), quiet.end())) {
    if (ends_abruptly) samples.insert(samples.end(), quiet.begin(), quiet.end());
    if (!starts_abruptly || stretch >= policy.windows.lead_stretches) continue;
    samples.insert(samples.begin(), quiet.begin(), quiet.end());
    window.lead += span;
  }
}

}  // namespace

void keep_on_sound(const Window& window, Word& word) {
  const int64_t begin = word.start() - window.start;
  const int64_t end = word.end() - window.start;
  const int64_t first = window.vad.first_sound(begin, end);
  const int64_t last = window.vad.last_sound(begin, end);
  if (first < last) word.confine(window.start + first, window.start + last);
}

std::vector<Clip> clips_of(const std::vector<Window>& windows) {
  std::vector<Clip> clips;
  clips.reserve(windows.size());
  for (const Window& window : windows) clips.push_back(window.clip());
  return clips;
}

Window make_window(const Recogniser& recogniser, const PipelinePolicy& policy, Clip clip, int64_t start,
                   const EnergyVad* known) {
  const float* end = clip.samples + clip.count;
  const float* first = std::find_if(clip.samples, end, is_sound);
  while (end > first && !is_sound(end[-1])) --end;
  Window window;
  window.start = start + (first - clip.samples);
  window.vad = known && end - first == clip.count
                   ? *known
                   : EnergyVad(recogniser.model().front_end, recogniser.kernels(), {first, end - first}, policy.vad);
  // A word that is cut tight has only its own quietest part to stand out from.
  const int64_t shortest = recogniser.to_samples(policy.windows.shortest_sound_seconds);
  const int64_t sound = window.vad.amount(0, end - first, policy.vad.sound_db);
  if (end - first < shortest || sound < std::min(shortest, (end - first) / 8)) return window;

  window.samples.assign(first, end);
  window.length = end - first;
  if (policy.windows.pad_edges) pad_edges(recogniser, policy, window);
  const float change = target_level(policy.windows, window) - window.vad.level();
  if (change != 0) {
    const float gain = std::pow(10.0F, change / 20);
    for (float& sample : window.samples) sample *= gain;
  }
  return window;
}

Window padded_with_noise(const Recogniser& recogniser, const PipelinePolicy& policy, const Window& window) {
  Window padded = window;
  padded.lead = recogniser.to_samples(policy.retry.noise_lead_seconds);
  padded.samples.resize(padded.lead + window.length + recogniser.to_samples(policy.retry.noise_tail_seconds));
  // The standard fixes this generator's values, but not those of its distributions.
  std::minstd_rand random;
  const double width =
      std::sqrt(12 * std::pow(10, (target_level(policy.windows, window) + policy.windows.padding_db) / 10));
  for (float& sample : padded.samples) {
    sample = static_cast<float>(width * (static_cast<double>(random()) / std::minstd_rand::max() - 0.5));
  }
  const auto fade = static_cast<float>(recogniser.to_samples(policy.windows.abrupt_edge_seconds));
  for (int64_t at = 0; at < window.length; ++at) {
    const float ramp = std::min(1.0F, static_cast<float>(std::min(at, window.length - 1 - at)) / fade);
    padded.samples[padded.lead + at] += ramp * ramp * window.samples[window.lead + at];
  }
  return padded;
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
  const auto samples = [&](double seconds) { return recogniser_.to_samples(seconds); };
  const int64_t overlap = samples(policy_.windows.overlap_seconds);
  const int64_t margin = samples(policy_.windows.margin_seconds);
  const int64_t longest = overlap_ + samples(policy_.windows.longest_seconds);
  // Looking further ahead than the longest window keeps the last one from being very short.
  const int64_t horizon = longest + std::max(overlap, samples(policy_.windows.long_pause_seconds));
  const auto held = static_cast<int64_t>(buffer_.size());
  if (held <= horizon && !finished_) return std::nullopt;
  const bool sees_end = held <= horizon;
  const int64_t seen = std::min(held, horizon);
  const EnergyVad vad(recogniser_.model().front_end, recogniser_.kernels(), {buffer_.data(), seen}, policy_.vad);

  const int64_t first_sound = vad.first_sound(0, seen);
  if (first_sound == seen && sees_end) return advance({}, held, 0);
  if (first_sound > overlap_ + 2 * margin) return advance({}, first_sound - margin, 0);

  const auto window_until = [&](int64_t end) {
    return make_window(recogniser_, policy_, {buffer_.data(), end}, origin_, end == seen ? &vad : nullptr);
  };
  const int64_t pause = vad.first_pause(samples(policy_.windows.long_pause_seconds));
  if (pause < seen) {
    const int64_t cut = std::max(pause + margin, overlap_);
    return advance(window_until(cut), cut, 0);
  }
  if (sees_end) return advance(window_until(held), held, 0);
  const int64_t cut = vad.quietest(overlap_ + samples(policy_.windows.shortest_seconds), longest);
  const int64_t reach = samples(policy_.windows.short_pause_seconds);
  if (overlap == 0 || vad.amount(cut - reach, cut + reach, policy_.vad.sound_db) <= reach) {
    return advance(window_until(cut), cut, 0);
  }
  // The cut may be inside a word, so both windows hold it.
  const int64_t next_start = vad.quietest(cut - overlap, cut - overlap / 2);
  return advance(window_until(cut + overlap), cut, cut - next_start);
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
