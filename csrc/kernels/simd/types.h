// Vector types, as the compiler's own vectors: arithmetic and comparisons work on them directly.
#pragma once

#include "kernels/layout.h"

namespace parakeet::PARAKEET_ISA {

#if defined(PARAKEET_ISA_AVX512VNNI)
constexpr int kLanes = 16;
#elif defined(PARAKEET_ISA_AVX2) || defined(PARAKEET_ISA_AVXVNNI)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

using Floats = float __attribute__((vector_size(kLanes * 4)));
using Ints = int32_t __attribute__((vector_size(kLanes * 4)));
using Words = uint32_t __attribute__((vector_size(kLanes * 4)));

template <class T = Floats>
PARAKEET_INLINE T load(const void* source) {
  T value;
  __builtin_memcpy(&value, source, sizeof value);
  return value;
}

template <class T>
PARAKEET_INLINE void store(void* target, T value) {
  __builtin_memcpy(target, &value, sizeof value);
}

PARAKEET_INLINE Floats splat(float value) { return value - Floats{}; }
PARAKEET_INLINE Ints splat(int32_t value) { return value + Ints{}; }
PARAKEET_INLINE Floats to_floats(Ints value) { return __builtin_convertvector(value, Floats); }

}  // namespace parakeet::PARAKEET_ISA
