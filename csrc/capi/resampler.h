#pragma once

#include <cstdint>
#include <vector>

#include "model/front_end.h"

namespace parakeet {

// Changes the rate with a windowed sinc, block by block.
class Resampler {
 public:
  // Throws AudioError for a rate that is out of range.
  Resampler(int64_t source_rate, int rate);

  // Valid until the next call, or as long as the block. An empty block ends the audio, and gives the rest.
  Clip convert(Clip block);

 private:
  int64_t source_rate_;
  int64_t rate_;
  int taps_ = 0;
  int phases_ = 0;
  std::vector<float> filters_;
  std::vector<float> input_;
  int64_t dropped_ = 0;  // From the front of the input, which starts with half a filter of zeros.
  int64_t received_ = 0;
  int64_t produced_ = 0;
  std::vector<float> output_;
};

}  // namespace parakeet
