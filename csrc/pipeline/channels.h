// From channels to mono. One that is wired the wrong way round is inverted, so that it does not cancel the others.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace parakeet {

constexpr int kMostChannels = 64;

// Samples are [frame][channel].
class Mixer {
 public:
  explicit Mixer(size_t channels) : channels_(channels), products_(channels * channels) {}

  size_t channels() const { return channels_; }
  // Adds to what is known of how the channels go together.
  void judge(const float* samples, size_t frames);
  // Averages the channels, inverting each that would cancel the first loud one.
  void mix(const float* samples, size_t frames, float* mono) const;

 private:
  double product(size_t a, size_t b) const { return products_[std::max(a, b) * channels_ + std::min(a, b)]; }

  size_t channels_;
  std::vector<double> products_;
};

}  // namespace parakeet
