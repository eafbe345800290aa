// The primitives of portable.h for AVX2, with or without AVX-VNNI.
#pragma once

#include <immintrin.h>

#include "kernels/simd/types.h"

namespace parakeet::PARAKEET_ISA {

constexpr int kTileVectors = 2;
constexpr int kFloatTileRows = 6;
constexpr int kStepsPerLoad = 1;

PARAKEET_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
PARAKEET_INLINE Floats maximum(Floats a, Floats b) { return _mm256_max_ps(a, b); }
PARAKEET_INLINE Floats minimum(Floats a, Floats b) { return _mm256_min_ps(a, b); }
PARAKEET_INLINE Words load_16_bit(const void* source) { return Words(_mm256_cvtepu16_epi32(load<__m128i>(source))); }
PARAKEET_INLINE Floats load_halves(const void* source) { return _mm256_cvtph_ps(load<__m128i>(source)); }

PARAKEET_INLINE void store_low_bytes(void* target, Ints values) {
  const __m256i gathered = _mm256_shuffle_epi8(__m256i(values), _mm256_set1_epi32(0x0C080400));
  _mm_storel_epi64(static_cast<__m128i*>(target),
                   _mm_unpacklo_epi32(_mm256_castsi256_si128(gathered), _mm256_extracti128_si256(gathered, 1)));
}

PARAKEET_INLINE Words look_up(const int8_t (&table)[16], Words indices) {
  return Words(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load<__m128i>(table)), __m256i(indices)));
}

PARAKEET_INLINE Ints dot_inputs(const uint8_t* quads, int /*step*/) { return splat(load<int32_t>(quads)); }

#ifdef PARAKEET_ISA_AVXVNNI

constexpr int kInt8TileRows = 6;
constexpr int kInputOffset = 128;

PARAKEET_INLINE Ints dot_weights(Ints quads) { return quads; }

PARAKEET_INLINE Ints dot(Ints sums, Ints inputs, Ints weights) {
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(inputs), "x"(weights));
  return sums;
}

#else

constexpr int kInt8TileRows = 4;
constexpr int kInputOffset = 0;

using Shorts = uint16_t __attribute__((vector_size(sizeof(Ints))));

struct DotWeights {
  __m256i values;
  __m256i magnitudes;
};

PARAKEET_INLINE DotWeights dot_weights(Ints quads) { return {__m256i(quads), _mm256_abs_epi8(__m256i(quads))}; }

PARAKEET_INLINE Ints add_pairs(Ints sums, __m256i pairs) {
  sums += Ints(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
  asm("" : "+x"(sums));  // Stops the compiler from regrouping the sums, which spills them.
  return sums;
}

// maddubs would saturate on offset inputs. Moving the weights' signs onto the inputs keeps each pair within 16 bits.
PARAKEET_INLINE Ints dot(Ints sums, Ints inputs, DotWeights weights) {
  return add_pairs(sums, _mm256_maddubs_epi16(weights.magnitudes, _mm256_sign_epi8(__m256i(inputs), weights.values)));
}

#endif

}  // namespace parakeet::PARAKEET_ISA
