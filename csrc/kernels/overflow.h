// Keeps AVX2's three-instruction dot product exact.
//
// It adds two neighbouring products in 16 bits. With weights offset to 0..255, that saturates only if the two inputs
// add up to more than 128, as about one pair in sixty does after the rotation. Those few give up one value to a list,
// whose products become the first value of the sums.
#pragma once

#include "kernels/tiles.h"

namespace parakeet::PARAKEET_ISA {

#ifdef PARAKEET_ISA_AVX2

// Follows a rotated row's scale.
struct OverflowList {
  struct Entry {
    int32_t step;
    uint8_t quad[4];
  };
  int32_t start;  // Cancels the weights' offset.
  int32_t count;

  PARAKEET_INLINE Entry* entries() { return reinterpret_cast<Entry*>(this + 1); }
  PARAKEET_INLINE const Entry* entries() const { return reinterpret_cast<const Entry*>(this + 1); }
};

constexpr int kWeightOffset = 128;
constexpr float kPeakWithoutOverflow = 64;

struct RotatedDot {
  static constexpr int kTileRows = 5;
  static constexpr bool kHasStart = true;

  static PARAKEET_INLINE Ints weights(Ints quads) { return quads ^ static_cast<int32_t>(0x80808080); }
  static PARAKEET_INLINE Ints add(Ints sums, Ints inputs, Ints weights) {
    return add_pairs(sums, _mm256_maddubs_epi16(__m256i(weights), __m256i(inputs)));
  }
};

// Returns false if the list has no room for them all. `sum` is that of the row's values.
inline bool list_overflows(uint8_t* row, int depth, float sum) {
  auto& list = *reinterpret_cast<OverflowList*>(row + depth + sizeof(float));
  // A damaged model's NaN fits no integer.
  list = {__builtin_fabsf(sum) < 0x1p24F ? -kWeightOffset * static_cast<int>(sum) : 0, 0};
  for (int first = 0; first < depth; first += sizeof(Ints)) {
    const __m256i pairs = _mm256_abs_epi16(_mm256_maddubs_epi16(_mm256_set1_epi8(1), load<__m256i>(row + first)));
    const __m256i too_large = _mm256_cmpgt_epi16(pairs, _mm256_set1_epi16(INT16_MAX / UINT8_MAX));
    for (unsigned rest = _mm256_movemask_epi8(too_large) & 0x55555555; rest != 0; rest &= rest - 1) {
      if (list.count == most_overflows(depth)) return false;
      const int input = first + __builtin_ctz(rest);
      OverflowList::Entry& entry = list.entries()[list.count++] = {input / 4, {}};
      entry.quad[input % 4] = row[input];
      row[input] = 0;
    }
  }
  return true;
}

// Writes the first values of one row's sums for a panel.
inline void start_sums(const uint8_t* row, int depth, const Strips<const int32_t>& strips, int32_t* starts) {
  const auto& list = *reinterpret_cast<const OverflowList*>(row + depth + sizeof(float));
  Ints sums[kPanelColumns / kLanes];
  for (Ints& sum : sums) sum = splat(list.start);
  for (const auto* entry = list.entries(); entry != list.entries() + list.count; ++entry) {
    PARAKEET_UNROLL
    for (int v = 0; v < kPanelColumns / kLanes; ++v) {
      const Ints weights = RotatedDot::weights(load<Ints>(strips.at(v * kLanes, entry->step)));
      sums[v] = RotatedDot::add(sums[v], dot_inputs(entry->quad, 0), weights);
    }
  }
  __builtin_memcpy(starts, sums, sizeof sums);
}

#else

using RotatedDot = ExactDot;

#endif

}  // namespace parakeet::PARAKEET_ISA
