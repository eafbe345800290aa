// The primitives without intrinsics. This is the reference for the other instruction sets, which provide the same
// names.
#pragma once

#include "kernels/simd/types.h"

namespace parakeet::PARAKEET_ISA {

// A tile's accumulators, its weights and one input must fit in the registers.
constexpr int kTileVectors = 2;
constexpr int kFloatTileRows = 6;
constexpr int kStepsPerLoad = 1;
constexpr int kInt8TileRows = 4;
// Added to int8 inputs, for instructions that want them unsigned.
constexpr int kInputOffset = 0;

PARAKEET_INLINE Floats fma(Floats a, Floats b, Floats c) { return a * b + c; }
PARAKEET_INLINE Floats maximum(Floats a, Floats b) { return a > b ? a : b; }
PARAKEET_INLINE Floats minimum(Floats a, Floats b) { return a < b ? a : b; }

PARAKEET_INLINE Words load_16_bit(const void* source) {
  using Narrow = uint16_t __attribute__((vector_size(kLanes * 2)));
  return __builtin_convertvector(load<Narrow>(source), Words);
}

PARAKEET_INLINE Floats load_halves(const void* source) {
  const Words bits = load_16_bit(source);
  const Floats magnitude = Floats((bits & 0x7FFF) << 13) * 0x1p112F;
  return Floats(Words(magnitude) | (bits & 0x8000) << 16);
}

PARAKEET_INLINE void store_low_bytes(void* target, Ints values) {
  using Bytes = uint8_t __attribute__((vector_size(kLanes)));
  store(target, __builtin_convertvector(values, Bytes));
}

// Replaces each byte, which is below 16, by that entry of the table.
PARAKEET_INLINE Words look_up(const int8_t (&table)[16], Words indices) {
  using Bytes = int8_t __attribute__((vector_size(sizeof(Words))));
  auto bytes = Bytes(indices);
  for (size_t i = 0; i < sizeof bytes; ++i) bytes[i] = table[bytes[i]];
  return Words(bytes);
}

// Each lane's four int8 values, widened.
struct DotOperand {
  using Shorts = int16_t __attribute__((vector_size(kLanes * 4)));
  using UnsignedShorts = uint16_t __attribute__((vector_size(kLanes * 4)));
  Shorts even;
  Shorts odd;
};

PARAKEET_INLINE DotOperand dot_weights(Ints quads) {
  return {DotOperand::Shorts(DotOperand::UnsignedShorts(quads) << 8) >> 8, DotOperand::Shorts(quads) >> 8};
}

// The four inputs of one of kStepsPerLoad steps, in every lane.
PARAKEET_INLINE DotOperand dot_inputs(const uint8_t* quads, int /*step*/) {
  return dot_weights(splat(load<int32_t>(quads)));
}

// Adds each lane's four products. Inputs are never -128, so two products fit in 16 bits.
PARAKEET_INLINE Ints dot(Ints sums, DotOperand inputs, DotOperand weights) {
  const Ints pairs = Ints(inputs.even * weights.even + inputs.odd * weights.odd);
  return sums + (Ints(Words(pairs) << 16) >> 16) + (pairs >> 16);
}

}  // namespace parakeet::PARAKEET_ISA
