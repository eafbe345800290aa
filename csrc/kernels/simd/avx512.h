// The primitives of portable.h for AVX-512 with VNNI.
#pragma once

// GCC 12 takes its own placeholder operands in these intrinsics for uninitialised reads.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>

#include "kernels/simd/types.h"

namespace parakeet::PARAKEET_ISA {

constexpr int kTileVectors = 4;
constexpr int kFloatTileRows = 6;
constexpr int kStepsPerLoad = 1;
constexpr int kInt8TileRows = 6;
constexpr int kInputOffset = 128;

PARAKEET_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
PARAKEET_INLINE Floats maximum(Floats a, Floats b) { return _mm512_max_ps(a, b); }
PARAKEET_INLINE Floats minimum(Floats a, Floats b) { return _mm512_min_ps(a, b); }
PARAKEET_INLINE Words load_16_bit(const void* source) { return Words(_mm512_cvtepu16_epi32(load<__m256i>(source))); }
PARAKEET_INLINE Floats load_halves(const void* source) { return _mm512_cvtph_ps(load<__m256i>(source)); }
PARAKEET_INLINE void store_low_bytes(void* target, Ints values) {
  store(target, _mm512_cvtepi32_epi8(__m512i(values)));
}

PARAKEET_INLINE Words look_up(const int8_t (&table)[16], Words indices) {
  return Words(_mm512_shuffle_epi8(_mm512_broadcast_i32x4(load<__m128i>(table)), __m512i(indices)));
}

PARAKEET_INLINE Ints dot_weights(Ints quads) { return quads; }
PARAKEET_INLINE Ints dot_inputs(const uint8_t* quads, int /*step*/) { return splat(load<int32_t>(quads)); }

// With the intrinsic, GCC copies every accumulator on every step.
PARAKEET_INLINE Ints dot(Ints sums, Ints inputs, Ints weights) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
  return sums;
}

}  // namespace parakeet::PARAKEET_ISA
