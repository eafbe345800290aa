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

inline int find_leaders(const float* logits, int count, float margin, int* leaders, int most) {
  constexpr int kChunk = 128;
  const auto peak_of = [=](int first, int size) {
    return max_of(size, [=](int i, auto lanes) { return lanes.read(logits + first + i); });
  };
  float bar = peak_of(0, count) - margin;
  int found = 0;
  for (int first = 0; first < count; first += kChunk) {
    const int end = smaller(count, first + kChunk);
    if (peak_of(first, end - first) <= bar) continue;
    for (int index = first; index < end; ++index) {
      if (!(logits[index] > bar)) continue;
      found = smaller(found + 1, most);
      int place = found - 1;
      for (; place > 0 && logits[leaders[place - 1]] < logits[index]; --place) leaders[place] = leaders[place - 1];
      leaders[place] = index;
      if (found == most) bar = logits[leaders[most - 1]];
    }
  }
  return found;
}

}  // namespace parakeet::PARAKEET_ISA
