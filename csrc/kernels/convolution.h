// Depthwise filters, vectorised across channels.
#pragma once

#include "kernels/kernels.h"
#include "kernels/simd/math.h"

namespace parakeet::PARAKEET_ISA {

inline void gate(const float* row, int channels, float* output) {
  sweep(channels, [=](int i, auto lanes) {
    lanes.write(output + i, gated(lanes.read(row + i), lanes.read(row + channels + i)));
  });
}

inline void convolve_time(const DepthwiseFilter& filter, const float* rows, float* output) {
  const size_t channels = filter.channels;
  sweep(filter.channels, [=](int i, auto lanes) {
    Floats sum = lanes.read(filter.bias + i);
    for (int tap = 0; tap < filter.taps; ++tap) {
      sum = fma(lanes.read(rows + tap * channels + i), lanes.read(filter.weights + tap * channels + i), sum);
    }
    lanes.write(output + i, sum);
  });
  // A second pass, because one long chain per vector would leave the processor waiting.
  sweep(filter.channels, [=](int i, auto lanes) { lanes.write(output + i, silu(lanes.read(output + i))); });
}

template <bool kStem>
void convolve_3x3(const DepthwiseFilter& filter, const float* const* rows, int bins, float* output) {
  const size_t channels = filter.channels;
  const float* const sources[3] = {rows[0], rows[1], rows[2]};
  sweep(filter.channels, [&](int i, auto lanes) {
    Floats weights[9];
    PARAKEET_UNROLL
    for (int tap = 0; tap < 9; ++tap) weights[tap] = lanes.read(filter.weights + tap * channels + i);
    const Floats bias = lanes.read(filter.bias + i);
    for (int bin = 0; bin < bins; ++bin) {
      Floats sum = bias;
      PARAKEET_UNROLL
      for (int tap = 0; tap < 9; ++tap) {
        const float* row = sources[tap / 3];
        const size_t at = 2 * bin + tap % 3;
        sum = fma(kStem ? splat(row[at]) : lanes.read(row + at * channels + i), weights[tap], sum);
      }
      lanes.write(output + bin * channels + i, kStem ? relu(sum) : sum);
    }
  });
}

}  // namespace parakeet::PARAKEET_ISA
