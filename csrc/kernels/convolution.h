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

// Several sums at a time, because one alone would wait for each multiply-add.
template <int kFrames>
PARAKEET_INLINE void convolve_frames(const DepthwiseFilter& filter, const FilteredRows& rows, float* output) {
  constexpr int kChains = kFrames == 1 ? 4 : 2;
  const size_t channels = filter.channels;
  const auto convolve = [=](int first, auto vectors, auto lanes) PARAKEET_INLINE_LAMBDA {
    constexpr int kVectors = decltype(vectors)::value;
    Floats sums[kVectors][kFrames];
    PARAKEET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      PARAKEET_UNROLL
      for (Floats& sum : sums[v]) sum = lanes.read(filter.bias + first + v * kLanes);
    }
    for (int tap = 0; tap < filter.taps; ++tap) {
      PARAKEET_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Floats weights = lanes.read(filter.weights + tap * channels + first + v * kLanes);
        const float* inputs = rows.data + tap * rows.tap_stride + first + v * kLanes;
        PARAKEET_UNROLL
        for (int f = 0; f < kFrames; ++f)
          sums[v][f] = fma(lanes.read(inputs + f * rows.frame_stride), weights, sums[v][f]);
      }
    }
    PARAKEET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      PARAKEET_UNROLL
      for (int f = 0; f < kFrames; ++f) lanes.write(output + f * channels + first + v * kLanes, sums[v][f]);
    }
  };
  int done = 0;
  for (; done + kChains * kLanes <= filter.channels; done += kChains * kLanes) {
    convolve(done, std::integral_constant<int, kChains>{}, AllLanes{});
  }
  sweep(filter.channels - done,
        [=](int i, auto lanes) { convolve(done + i, std::integral_constant<int, 1>{}, lanes); });
}

inline void convolve_time(const DepthwiseFilter& filter, const FilteredRows& rows, float* output) {
  rows.frames == 1 ? convolve_frames<1>(filter, rows, output) : convolve_frames<kFilteredFrames>(filter, rows, output);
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
