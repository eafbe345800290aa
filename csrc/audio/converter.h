// The one way from a caller's samples to those that a model takes.
#pragma once

#include <optional>

#include "audio/clip.h"
#include "audio/mixer.h"
#include "audio/resampler.h"

namespace parakeet {

constexpr int kMostChannels = 64;
constexpr int kLowestRate = 1000;
constexpr int kHighestRate = 3072000;

// Samples as [frame][channel], from -1 to 1.
struct AudioBlock {
  const float* samples;
  int64_t frames;
  int channels;
  int rate;

  AudioBlock part(int64_t first, int64_t most) const {
    return {samples + first * channels, std::min(most, frames - first), channels, rate};
  }
};

// Throws AudioError for a rate that is out of range, such as 44.1 for 44100.
int checked_rate(double rate);

// Takes one channel or mixes them all, and resamples. Rate and channels may change from block to block.
class AudioConverter {
 public:
  AudioConverter(const Kernels& kernels, int rate, std::optional<int> channel = {}, const MixPolicy& policy = {});

  // Throws AudioError unless the block can come next: for its layout, or for a sample that is no number or absurd.
  void check(const AudioBlock& block) const;
  // For a block that passed. The result is valid until the next call, and as long as the block.
  Clip convert(const AudioBlock& block);
  // The rest of the recording. Another may follow.
  Clip finish();

 private:
  void resample(const float* mono, size_t count);
  void flush();

  const Kernels& kernels_;
  int rate_;
  std::optional<int> channel_;
  MixPolicy policy_;

  int source_rate_ = 0;
  int source_channels_ = 0;
  double seconds_ = 0;
  std::optional<Mixer> mixer_;
  std::optional<Resampler> resampler_;
  std::vector<float> mono_;
  std::vector<float> output_;
};

}  // namespace parakeet
