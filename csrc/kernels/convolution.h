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

inline void convolve_time(const DepthwiseFilter& filter, const float* rows, size_t stride, float* output) {
  constexpr int kChains = 4;  // One sum alone would wait for each multiply-add.
  const size_t channels = filter.channels;
  const auto convolve = [=](int first, auto vectors, auto lanes) PARAKEET_INLINE_LAMBDA {
    constexpr int kVectors = decltype(vectors)::value;
    Floats sums[kVectors];
    PARAKEET_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v] = lanes.read(filter.bias + first + v * kLanes);
    for (int tap = 0; tap < filter.taps; ++tap) {
      PARAKEET_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const int i = first + v * kLanes;
        sums[v] = fma(lanes.read(rows + tap * stride + i), lanes.read(filter.weights + tap * channels + i), sums[v]);
      }
    }
    PARAKEET_UNROLL
    for (int v = 0; v < kVectors; ++v) lanes.write(output + first + v * kLanes, sums[v]);
  };
  int done = 0;
  for (; done + kChains * kLanes <= filter.channels; done += kChains * kLanes) {
    convolve(done, std::integral_constant<int, kChains>{}, AllLanes{});
  }
  sweep(filter.channels - done,
        [=](int i, auto lanes) { convolve(done + i, std::integral_constant<int, 1>{}, lanes); });
}

inline void apply_silu(float* values, int count) {
  sweep(count, [=](int i, auto lanes) { lanes.write(values + i, silu(lanes.read(values + i))); });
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
