#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "audio/policy.h"

namespace parakeet {

// Averages channels. One that is wired the wrong way round is inverted, so that it does not cancel the others.
// The mix depends on the audio alone, not on the blocks in which it arrives.
class Mixer {
 public:
  Mixer(int channels, int rate, const MixPolicy& policy);

  // Samples are [frame][channel]. Each appends to `mono` what it can.
  void mix(const float* samples, size_t frames, std::vector<float>& mono);
  void flush(std::vector<float>& mono);

 private:
  void mix_period(const float* samples, size_t frames, std::vector<float>& mono);
  void update_covariances(const float* samples, size_t frames);
  double covariance(size_t a, size_t b) const { return covariances_[std::max(a, b) * channels_ + std::min(a, b)]; }

  MixPolicy policy_;
  size_t channels_;
  size_t period_frames_;
  std::vector<double> covariances_;
  std::vector<float> held_;  // The start of a period.
};

}  // namespace parakeet
