// ggml's block formats, each decoded to weight = scale * value - minimum, with int8 values and a scale per group.
#pragma once

#include "kernels/simd/vector.h"

namespace parakeet::PARAKEET_ISA {

#if defined(PARAKEET_ISA_AVX512VNNI) || defined(PARAKEET_ISA_AVX2) || defined(PARAKEET_ISA_AVXVNNI)
constexpr int kByteLanes = 32;
PARAKEET_INLINE float read_half(const uint8_t* source) { return _cvtsh_ss(load<uint16_t>(source)); }
#else
constexpr int kByteLanes = 16;
PARAKEET_INLINE float read_half(const uint8_t* source) {
  const uint16_t halves[kLanes] = {load<uint16_t>(source)};
  return load_halves(halves)[0];
}
#endif
using Bytes = uint8_t __attribute__((vector_size(kByteLanes)));
using Bytes16 = uint8_t __attribute__((vector_size(16)));

struct DecodedBlock {
  uint8_t* values;
  float* scales;
  float* minimums;
};

// The formats with one scale per block of 32.
template <int kBlockBytes>
struct SmallBlock {
  static constexpr int kSize = 32;
  static constexpr int kBytes = kBlockBytes;
  static constexpr int kGroup = 32;
  static constexpr bool kHasMinimum = false;
};

struct BlockQ8 : SmallBlock<34> {
  static PARAKEET_INLINE void decode(const uint8_t* block, const DecodedBlock& out) {
    out.scales[0] = read_half(block);
    for (int i = 0; i < kSize; i += kByteLanes) store(out.values + i, load<Bytes>(block + 2 + i));
  }
};

struct BlockQ4 : SmallBlock<18> {
  static PARAKEET_INLINE void decode(const uint8_t* block, const DecodedBlock& out) {
    out.scales[0] = read_half(block);
    const auto nibbles = load<Bytes16>(block + 2);
    store(out.values, (nibbles & 15) - 8);
    store(out.values + 16, (nibbles >> 4) - 8);
  }
};

struct BlockQ5 : SmallBlock<22> {
  // -16 for each clear bit of two bytes: the fifth bit and the format's offset in one.
  static PARAKEET_INLINE Bytes16 high_part(const uint8_t* bits) {
    using Longs = uint64_t __attribute__((vector_size(16)));
    constexpr uint64_t kEveryByte = 0x0101010101010101;
    const Longs spread = Longs{bits[0] * kEveryByte, bits[1] * kEveryByte} & 0x8040201008040201;
    return Bytes16(Bytes16(spread) == 0) & 0xF0;
  }
  static PARAKEET_INLINE void decode(const uint8_t* block, const DecodedBlock& out) {
    out.scales[0] = read_half(block);
    const auto nibbles = load<Bytes16>(block + 6);
    store(out.values, (nibbles & 15) | high_part(block + 2));
    store(out.values + 16, (nibbles >> 4) | high_part(block + 4));
  }
};

// q4_k and q5_k: eight groups, whose 6-bit scales and minimums share twelve bytes.
template <bool kFifthBit>
struct BlockK {
  static constexpr int kSize = 256;
  static constexpr int kBytes = kFifthBit ? 176 : 144;
  static constexpr int kGroup = 32;
  static constexpr bool kHasMinimum = true;

  static PARAKEET_INLINE void decode_factors(float unit, uint32_t own, uint32_t shared, float* out) {
    using Quad = int32_t __attribute__((vector_size(16)));
    using FloatQuad = float __attribute__((vector_size(16)));
    const uint32_t halves[2] = {own & 0x3F3F3F3F, (shared & 0x0F0F0F0F) | (own >> 2 & 0x30303030)};
    for (int half = 0; half < 2; ++half) {
      const Quad factors = (Quad{} + static_cast<int32_t>(halves[half])) >> Quad{0, 8, 16, 24} & 63;
      store(out + 4 * half, __builtin_convertvector(factors, FloatQuad) * unit);
    }
  }

  static PARAKEET_INLINE void decode(const uint8_t* block, const DecodedBlock& out) {
    const auto shared = load<uint32_t>(block + 12);
    decode_factors(read_half(block), load<uint32_t>(block + 4), shared, out.scales);
    decode_factors(read_half(block + 2), load<uint32_t>(block + 8), shared >> 4, out.minimums);
    PARAKEET_UNROLL
    for (int group = 0; group < 8; ++group) {
      for (int i = 0; i < kGroup; i += kByteLanes) {
        Bytes values = load<Bytes>(block + kBytes - 128 + group / 2 * kGroup + i) >> group % 2 * 4 & 15;
        if (kFifthBit) values |= (load<Bytes>(block + 16 + i) >> group & 1) << 4;
        store(out.values + group * kGroup + i, values);
      }
    }
  }
};

struct BlockQ6 {
  static constexpr int kSize = 256;
  static constexpr int kBytes = 210;
  static constexpr int kGroup = 16;
  static constexpr bool kHasMinimum = false;

  static PARAKEET_INLINE void decode(const uint8_t* block, const DecodedBlock& out) {
    const float unit = read_half(block + 208);
    const auto factors = load<Bytes16>(block + 192);
    for (int group = 0; group < 16; ++group) {
      out.scales[group] = unit * static_cast<float>(static_cast<int8_t>(factors[group]));
    }
    PARAKEET_UNROLL
    for (int run = 0; run < 8; ++run) {
      const int half = run / 4;
      const int quarter = run % 4;
      for (int i = 0; i < 32; i += kByteLanes) {
        const Bytes low = load<Bytes>(block + half * 64 + quarter % 2 * 32 + i) >> quarter / 2 * 4 & 15;
        const Bytes high = load<Bytes>(block + 128 + half * 32 + i) >> quarter * 2 & 3;
        store(out.values + run * 32 + i, (low | high << 4) - 32);
      }
    }
  }
};

}  // namespace parakeet::PARAKEET_ISA
