// The element-wise steps of the token loop.
#pragma once

#include "kernels/kernels.h"
#include "kernels/simd/math.h"

namespace parakeet::PARAKEET_ISA {

inline void lstm_cell(const float* gates, int width, float* cell, float* hidden) {
  sweep(width, [=](int i, auto lanes) {
    const auto gate = [&](int index) { return lanes.read(gates + index * width + i); };
    const Floats next = gated(lanes.read(cell + i), gate(1)) + gated(tanh(gate(2)), gate(0));
    lanes.write(cell + i, next);
    lanes.write(hidden + i, gated(tanh(next), gate(3)));
  });
}

inline Choice choose(const float* logits, int count) {
  const float peak = max_of(count, [=](int i, auto lanes) { return lanes.read(logits + i); });
  const float total = sum_of(count, [=](int i, auto lanes) { return exp(lanes.read(logits + i) - peak); });
  // Indices are exact as floats. Negating them makes the largest the first.
  const auto none = static_cast<float>(1 - count);
  const float first = max_of(count, [=](int i, auto lanes) {
    return lanes.read(logits + i) == peak ? -to_floats(lane_numbers() + i) : splat(none);
  });
  return {static_cast<int>(-first), 1 / total};
}

}  // namespace parakeet::PARAKEET_ISA
