// The vector layer: one instruction set's primitives, and the loops and shuffles built on them.
#pragma once

#include <utility>

#if defined(PARAKEET_ISA_AVX512VNNI)
#include "kernels/simd/avx512.h"
#elif defined(PARAKEET_ISA_AVX2) || defined(PARAKEET_ISA_AVXVNNI)
#include "kernels/simd/avx2.h"
#elif defined(PARAKEET_ISA_NEON) || defined(PARAKEET_ISA_NEONDOT)
#include "kernels/simd/neon.h"
#else
#include "kernels/simd/portable.h"
#endif

#define PARAKEET_UNROLL _Pragma("GCC unroll 32")
#define PARAKEET_INLINE_LAMBDA __attribute__((always_inline))

namespace parakeet::PARAKEET_ISA {

using LaneSequence = std::make_integer_sequence<int, kLanes>;

PARAKEET_INLINE constexpr int smaller(int a, int b) { return a < b ? a : b; }
PARAKEET_INLINE constexpr int larger(int a, int b) { return a > b ? a : b; }

template <int... kLane>
PARAKEET_INLINE Ints lane_numbers(std::integer_sequence<int, kLane...> /*lanes*/) {
  return Ints{kLane...};
}
PARAKEET_INLINE Ints lane_numbers() { return lane_numbers(LaneSequence{}); }

// Lane i of the result is lane kPick(i) of a and b laid end to end.
template <int (*kPick)(int), int... kLane>
PARAKEET_INLINE Floats shuffle(Floats a, Floats b, std::integer_sequence<int, kLane...> /*lanes*/) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, kPick(kLane)...);
#else
  return __builtin_shuffle(a, b, Ints{kPick(kLane)...});
#endif
}

template <int kDistance>
struct Butterfly {
  static constexpr int partner(int lane) { return lane ^ kDistance; }
  static constexpr int low(int lane) { return lane & kDistance ? kLanes + partner(lane) : lane; }
  static constexpr int high(int lane) { return lane & kDistance ? kLanes + lane : partner(lane); }
};

template <int kDistance>
PARAKEET_INLINE Floats swap_lanes(Floats values) {
  return shuffle<Butterfly<kDistance>::partner>(values, values, LaneSequence{});
}

template <int kDistance = 1>
PARAKEET_INLINE void transpose(Floats (&rows)[kLanes]) {
  PARAKEET_UNROLL
  for (int row = 0; row < kLanes; ++row) {
    if (row & kDistance) continue;
    const Floats a = rows[row];
    const Floats b = rows[row + kDistance];
    rows[row] = shuffle<Butterfly<kDistance>::low>(a, b, LaneSequence{});
    rows[row + kDistance] = shuffle<Butterfly<kDistance>::high>(a, b, LaneSequence{});
  }
  if constexpr (2 * kDistance < kLanes) transpose<2 * kDistance>(rows);
}

template <int kDistance = kLanes / 2, class Combine>
PARAKEET_INLINE float reduce(Floats values, const Combine& combine) {
  if constexpr (kDistance == 0) {
    return values[0];
  } else {
    return reduce<kDistance / 2>(combine(values, swap_lanes<kDistance>(values)), combine);
  }
}
PARAKEET_INLINE float reduce_sum(Floats values) {
  return reduce(values, [](Floats a, Floats b) { return a + b; });
}
PARAKEET_INLINE float reduce_max(Floats values) {
  return reduce(values, [](Floats a, Floats b) { return maximum(a, b); });
}

// Memory access for a whole vector, and for the first lanes of one.
struct AllLanes {
  static constexpr int count = kLanes;  // NOLINT(readability-identifier-naming): as in FirstLanes.

  static PARAKEET_INLINE Floats read(const float* source) { return load(source); }
  static PARAKEET_INLINE void write(float* target, Floats values) { store(target, values); }
  static PARAKEET_INLINE Floats keep(Floats values, float /*others*/ = 0) { return values; }
};

struct FirstLanes {
  int count;

#ifdef PARAKEET_ISA_AVX512VNNI
  PARAKEET_INLINE Floats read(const float* source) const { return _mm512_maskz_loadu_ps((1U << count) - 1, source); }
  PARAKEET_INLINE void write(float* target, Floats values) const {
    _mm512_mask_storeu_ps(target, (1U << count) - 1, values);
  }
#else
  PARAKEET_INLINE Floats read(const float* source) const {
    Floats values{};
    for (int lane = 0; lane < smaller(count, kLanes); ++lane) values[lane] = source[lane];
    return values;
  }
  PARAKEET_INLINE void write(float* target, Floats values) const {
    for (int lane = 0; lane < smaller(count, kLanes); ++lane) target[lane] = values[lane];
  }
#endif
  PARAKEET_INLINE Floats keep(Floats values, float others = 0) const {
    return lane_numbers() < count ? values : splat(others);
  }
};

// Calls body(index, lanes) over `count` floats, so that one body serves whole vectors and the remainder.
template <class Body>
PARAKEET_INLINE void sweep(int count, const Body& body) {
  int index = 0;
  for (; index + kLanes <= count; index += kLanes) body(index, AllLanes{});
  if (index < count) body(index, FirstLanes{count - index});
}

// Folds `count` floats with step(total, index, lanes), in four chains so that each step need not wait for the last.
template <class Step, class Combine>
PARAKEET_INLINE float fold(int count, float start, const Step& step, const Combine& combine) {
  Floats totals[4] = {splat(start), splat(start), splat(start), splat(start)};
  int done = 0;
  for (; done + 4 * kLanes <= count; done += 4 * kLanes) {
    PARAKEET_UNROLL
    for (int chain = 0; chain < 4; ++chain) totals[chain] = step(totals[chain], done + chain * kLanes, AllLanes{});
  }
  sweep(count - done,
        [&](int index, auto lanes) PARAKEET_INLINE_LAMBDA { totals[0] = step(totals[0], done + index, lanes); });
  return reduce(combine(combine(totals[0], totals[1]), combine(totals[2], totals[3])), combine);
}

// The sum, or the largest, of term(index, lanes).
template <class Term>
PARAKEET_INLINE float sum_of(int count, const Term& term) {
  return fold(
      count, 0,
      [&](Floats total, int index, auto lanes)
          PARAKEET_INLINE_LAMBDA { return total + lanes.keep(term(index, lanes)); },
      [](Floats a, Floats b) { return a + b; });
}

template <class Term>
PARAKEET_INLINE float max_of(int count, const Term& term) {
  constexpr float kLowest = -__FLT_MAX__;
  return fold(
      count, kLowest,
      [&](Floats total, int index, auto lanes)
          PARAKEET_INLINE_LAMBDA { return maximum(total, lanes.keep(term(index, lanes), kLowest)); },
      [](Floats a, Floats b) { return maximum(a, b); });
}

// Calls body with `count`, which is from 1 to kMost, as a compile-time constant.
template <int kMost, class Body>
PARAKEET_INLINE void with_constant(int count, const Body& body) {
  if constexpr (kMost > 1) {
    if (count < kMost) return with_constant<kMost - 1>(count, body);
  }
  body(std::integral_constant<int, kMost>{});
}

}  // namespace parakeet::PARAKEET_ISA
