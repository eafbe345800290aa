// The primitives of portable.h for 64-bit Arm, with or without the dot product extension.
#pragma once

#include <arm_neon.h>

#include "kernels/simd/types.h"

namespace parakeet::PARAKEET_ISA {

constexpr int kTileVectors = 4;
constexpr int kFloatTileRows = 5;
constexpr int kInputOffset = 0;

PARAKEET_INLINE Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
PARAKEET_INLINE Floats maximum(Floats a, Floats b) { return vmaxq_f32(a, b); }
PARAKEET_INLINE Floats minimum(Floats a, Floats b) { return vminq_f32(a, b); }
PARAKEET_INLINE Words load_16_bit(const void* source) { return vmovl_u16(load<uint16x4_t>(source)); }
PARAKEET_INLINE Floats load_halves(const void* source) { return vcvt_f32_f16(load<float16x4_t>(source)); }

PARAKEET_INLINE void store_low_bytes(void* target, Ints values) {
  const int16x4_t shorts = vmovn_s32(values);
  store(target, vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(shorts, shorts))), 0));
}

PARAKEET_INLINE Words look_up(const int8_t (&table)[16], Words indices) {
  return vreinterpretq_u32_s8(vqtbl1q_s8(vld1q_s8(table), vreinterpretq_u8_u32(indices)));
}

PARAKEET_INLINE int8x16_t dot_weights(Ints quads) { return vreinterpretq_s8_s32(quads); }

#ifdef PARAKEET_ISA_NEONDOT

constexpr int kInt8TileRows = 5;
constexpr int kStepsPerLoad = 4;

// The instruction picks a step's inputs from the register, which saves a load and a broadcast.
struct DotInputs {
  int8x16_t quads;
  int step;
};

PARAKEET_INLINE DotInputs dot_inputs(const uint8_t* quads, int step) { return {load<int8x16_t>(quads), step}; }

PARAKEET_INLINE Ints dot(Ints sums, DotInputs inputs, int8x16_t weights) {
  if (inputs.step == 0) return vdotq_laneq_s32(sums, weights, inputs.quads, 0);
  if (inputs.step == 1) return vdotq_laneq_s32(sums, weights, inputs.quads, 1);
  if (inputs.step == 2) return vdotq_laneq_s32(sums, weights, inputs.quads, 2);
  return vdotq_laneq_s32(sums, weights, inputs.quads, 3);
}

#else

constexpr int kInt8TileRows = 4;
constexpr int kStepsPerLoad = 1;

PARAKEET_INLINE int8x16_t dot_inputs(const uint8_t* quads, int /*step*/) {
  return dot_weights(splat(load<int32_t>(quads)));
}

PARAKEET_INLINE Ints dot(Ints sums, int8x16_t inputs, int8x16_t weights) {
  const int16x8_t low = vmull_s8(vget_low_s8(inputs), vget_low_s8(weights));
  return vpadalq_s16(sums, vpaddq_s16(low, vmull_high_s8(inputs, weights)));
}

#endif

}  // namespace parakeet::PARAKEET_ISA
