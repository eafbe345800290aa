#pragma once

#include <cstdint>
#include <vector>

#include "base/buffer.h"
#include "kernels/kernels.h"

namespace parakeet {

// A polyphase Kaiser-windowed sinc, with the response of soxr's high quality, which is what NeMo resamples with.
// Its output does not depend on the blocks in which the input arrives.
class Resampler {
 public:
  Resampler(const Kernels& kernels, int source_rate, int rate);

  // Each appends to `output` as much as the input so far decides.
  void convert(const float* samples, size_t count, std::vector<float>& output);
  void flush(std::vector<float>& output);

 private:
  void design_filters();
  void produce(int64_t end, std::vector<float>& output);

  const Kernels& kernels_;
  int64_t inputs_;  // So many inputs give so many outputs, in lowest terms.
  int64_t outputs_;
  int taps_;
  int phases_;      // Where there are fewer than outputs, they are interpolated.
  Frames filters_;  // One for each phase, and the first again a sample later.
  std::vector<float> input_;
  int64_t dropped_ = 0;  // From the front of the input, which starts with half a filter of zeros.
  int64_t received_ = 0;
  int64_t produced_ = 0;
};

}  // namespace parakeet
