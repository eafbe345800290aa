// The inner loop of a polyphase filter.
#pragma once

#include "kernels/kernels.h"
#include "kernels/simd/vector.h"

namespace parakeet::PARAKEET_ISA {

// Several outputs share each load of the filter. Each has one chain of sums, so it is the same in any group.
inline void correlate(const float* filter, int taps, const float* input, size_t stride, int count, float* output) {
  constexpr int kGroup = 8;
  for (int first = 0; first < count; first += kGroup) {
    with_constant<kGroup>(smaller(kGroup, count - first), [=](auto size) PARAKEET_INLINE_LAMBDA {
      constexpr int kSize = decltype(size)::value;
      Floats sums[kSize] = {};
      for (int tap = 0; tap < taps; tap += kLanes) {
        const Floats weights = load(filter + tap);
        PARAKEET_UNROLL
        for (int i = 0; i < kSize; ++i) sums[i] = fma(load(input + (first + i) * stride + tap), weights, sums[i]);
      }
      PARAKEET_UNROLL
      for (int i = 0; i < kSize; ++i) output[first + i] = reduce_sum(sums[i]);
    });
  }
}

}  // namespace parakeet::PARAKEET_ISA
