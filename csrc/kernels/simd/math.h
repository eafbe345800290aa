// Elementary functions on vectors, accurate to a few units in the last place.
#pragma once

#include "kernels/simd/vector.h"

namespace parakeet::PARAKEET_ISA {

// Adding this rounds a small float to an integer, and leaves that integer in the low bits.
constexpr float kRounder = 0x1.8p23F;
constexpr float kLn2 = 0.69314718056F;

PARAKEET_INLINE Floats magnitude(Floats x) { return Floats(Words(x) & 0x7FFFFFFF); }

// Clamped far enough from underflow that later products are not subnormal, which is slow on some processors.
PARAKEET_INLINE Floats exp(Floats x) {
  x = minimum(maximum(x, splat(-60.0F)), splat(60.0F));
  const Floats rounded = fma(x, splat(1 / kLn2), splat(kRounder));
  const Floats r = fma(rounded - kRounder, splat(-kLn2), x);
  Floats series = splat(8.2976546e-3F);  // Minimax for |r| up to ln 2 / 2.
  series = fma(series, r, splat(4.1915383e-2F));
  series = fma(series, r, splat(0.16667575F));
  series = fma(series, r, splat(0.49998894F));
  series = fma(series, r, splat(0.9999997F));
  series = fma(series, r, splat(1.0000001F));
  return Floats(Words(series) + (Words(rounded) << 23));
}

// For positive normal numbers.
PARAKEET_INLINE Floats log(Floats x) {
  constexpr int32_t kSqrtHalfBits = 0x3F3504F3;
  const Ints exponent = (Ints(x) - kSqrtHalfBits) >> 23;
  const Floats mantissa = Floats(Words(x) - (Words(exponent) << 23));
  const Floats ratio = (mantissa - 1.0F) / (mantissa + 1.0F);
  const Floats square = ratio * ratio;
  Floats series = splat(2.0F / 9);
  series = fma(series, square, splat(2.0F / 7));
  series = fma(series, square, splat(2.0F / 5));
  series = fma(series, square, splat(2.0F / 3));
  series = fma(series, square, splat(2.0F));
  return fma(to_floats(exponent), splat(kLn2), series * ratio);
}

// value * sigmoid(gate)
PARAKEET_INLINE Floats gated(Floats value, Floats gate) { return value / (1.0F + exp(-gate)); }
PARAKEET_INLINE Floats silu(Floats x) { return gated(x, x); }
PARAKEET_INLINE Floats relu(Floats x) { return maximum(x, Floats{}); }
PARAKEET_INLINE Floats tanh(Floats x) { return gated(splat(2.0F), x + x) - 1.0F; }

}  // namespace parakeet::PARAKEET_ISA
