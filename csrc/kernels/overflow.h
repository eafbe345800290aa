// Lets AVX2 add its byte products in 16 bits, eight at a time, and stay exact.
//
// Weights are offset to 0..255, as the instruction wants. It saturates on a pair of products only if the two inputs add
// up to more than 128. The sum of a bundle (layout.h) starts from what cancels the offset, and may wrap on the way. It
// ends within 16 bits if the product of the two bundles' norms does. About one input in seventy breaks one of these
// rules. Those move to a list, and their products are added in 32 bits.
#pragma once

#include "kernels/tiles.h"

namespace parakeet::PARAKEET_ISA {

#ifdef PARAKEET_ISA_AVX2

constexpr int kWeightOffset = 128;
constexpr int kLargestPair = INT16_MAX / UINT8_MAX;
constexpr int kLargestInputNorm = INT16_MAX / kLargestBundleNorm;
constexpr float kPeakWithoutOverflow = 57;
static_assert(kBundle * kPeakWithoutOverflow * kPeakWithoutOverflow <= kLargestInputNorm * kLargestInputNorm);

// A rotated row's values and scale are followed by the count of these, each bundle's start, and the list.
struct Overflow {
  int32_t input;
  int16_t value[2];  // Twice, as a vector wants it.
};
PARAKEET_INLINE int count_offset(int depth) { return depth + static_cast<int>(sizeof(float)); }
PARAKEET_INLINE int starts_offset(int depth) { return count_offset(depth) + static_cast<int>(sizeof(int32_t)); }
PARAKEET_INLINE int list_offset(int depth) { return starts_offset(depth) + depth / kBundle * 2; }
PARAKEET_INLINE int most_overflows(int depth) { return depth / 8; }
PARAKEET_INLINE size_t rotated_row_bytes(int depth) {
  return list_offset(depth) + most_overflows(depth) * sizeof(Overflow);
}

// Gives each pair's lane the sum over its bundle.
PARAKEET_INLINE __m128i over_bundles(__m128i pairs) {
  pairs = _mm_adds_epi16(pairs, _mm_shuffle_epi32(pairs, _MM_SHUFFLE(2, 3, 0, 1)));
  return _mm_adds_epi16(pairs, _mm_shuffle_epi32(pairs, _MM_SHUFFLE(1, 0, 3, 2)));
}

PARAKEET_INLINE __m128i pair_sums(__m128i values) { return _mm_maddubs_epi16(_mm_set1_epi8(1), values); }

// Of sixteen inputs, the largest that is in a pair or a bundle that may overflow, or -1.
PARAKEET_INLINE int worst_offender(__m128i values) {
  const __m128i sizes = _mm_abs_epi8(values);
  const __m128i offends = _mm_or_si128(_mm_cmpgt_epi16(_mm_abs_epi16(pair_sums(values)), _mm_set1_epi16(kLargestPair)),
                                       _mm_cmpgt_epi16(over_bundles(_mm_maddubs_epi16(sizes, sizes)),
                                                       _mm_set1_epi16(kLargestInputNorm * kLargestInputNorm)));
  if (_mm_testz_si128(offends, offends)) return -1;
  // There is an instruction for the least of eight 16-bit values. The lowest bit says which of a pair it is.
  const __m128i smallness = ~(sizes & offends);
  const __m128i keys = _mm_min_epu16(_mm_slli_epi16(smallness, 8), _mm_or_si128(smallness, _mm_set1_epi16(0xFF)));
  const int least = _mm_cvtsi128_si32(_mm_minpos_epu16(keys));
  return 2 * (least >> 16) + (least & 1);
}

// Returns false if the list has no room for them all.
inline bool list_overflows(uint8_t* row, int depth) {
  auto* list = reinterpret_cast<Overflow*>(row + list_offset(depth));
  int32_t count = 0;
  // A damaged model's NaN may fail at any scale, and its row is then used as it is.
  __builtin_memset(row + count_offset(depth), 0, list_offset(depth) - count_offset(depth));
  for (int first = 0; first < depth; first += 2 * kBundle) {
    auto values = load<__m128i>(row + first);
    for (int input = worst_offender(values); input >= 0; input = worst_offender(values)) {
      if (count == most_overflows(depth)) return false;
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): it is a number.
      const auto value = static_cast<int16_t>(load<int8_t>(row + first + input));
      list[count++] = {first + input, {value, value}};
      const __m128i places = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
      values = _mm_andnot_si128(_mm_cmpeq_epi8(places, _mm_set1_epi8(static_cast<char>(input))), values);
    }
    store(row + first, values);
    const __m128i starts = _mm_mullo_epi16(over_bundles(pair_sums(values)), _mm_set1_epi16(-kWeightOffset));
    store(row + starts_offset(depth) + first / 4, _mm_cvtsi128_si32(starts));
  }
  store(row + count_offset(depth), count);
  return true;
}

// Writes the products of one row's list with a panel.
inline void multiply_overflows(const uint8_t* row, int depth, const Strips<const int32_t>& strips, int32_t* target) {
  static constexpr int32_t kPickers[4] = {1, 1 << 8, 1 << 16, 1 << 24};
  const auto* entry = reinterpret_cast<const Overflow*>(row + list_offset(depth));
  Ints sums[kPanelColumns / kLanes] = {};
  for (const auto* end = entry + load<int32_t>(row + count_offset(depth)); entry != end; ++entry) {
    const auto picker = __m256i(splat(kPickers[entry->input & 3]));
    const auto value = __m256i(splat(load<int32_t>(entry->value)));
    const int32_t* weights = strips.at(0, entry->input >> 2);
    PARAKEET_UNROLL
    for (int v = 0; v < kPanelColumns / kLanes; ++v) {
      const auto quads = load<__m256i>(weights + (strips.at(v * kLanes) - strips.data));
      sums[v] += Ints(_mm256_madd_epi16(_mm256_maddubs_epi16(picker, quads), value));
    }
  }
  PARAKEET_UNROLL
  for (int v = 0; v < kPanelColumns / kLanes; ++v) store(target + v * kLanes, sums[v]);
}

constexpr int kRotatedTileRows = 5;

// Adds the rest of the products to sums whose rows are kPanelColumns apart, and emits them as int8_tile does.
template <int kRows, class Emit>
PARAKEET_INLINE void bundled_tile(const uint8_t* inputs, size_t stride, int depth, const int32_t* weights,
                                  Prefetcher& prefetcher, int32_t* sums, const Emit& emit) {
  const uint8_t* starts = inputs + starts_offset(depth);
#pragma GCC unroll 1
  for (const uint8_t* end = inputs + depth; inputs != end; inputs += 2 * kBundle, starts += sizeof(int32_t)) {
    Shorts bundles[kRows][kTileVectors];
    PARAKEET_UNROLL
    for (int step = 0; step < kBundle / 2; ++step, weights += kStripColumns) {
      __m256i columns[kTileVectors];
      PARAKEET_UNROLL
      for (int v = 0; v < kTileVectors; ++v) columns[v] = load<__m256i>(weights + v * kLanes) ^ _mm256_set1_epi8(-128);
      PARAKEET_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const auto input = __m256i(dot_inputs(inputs + r * stride + 4 * step, 0));
        PARAKEET_UNROLL
        for (int v = 0; v < kTileVectors; ++v) {
          const Shorts before = step == 0 ? Shorts(dot_inputs(starts + r * stride, 0)) : bundles[r][v];
          bundles[r][v] = before + Shorts(_mm256_maddubs_epi16(columns[v], input));
          asm volatile("" : "+x"(bundles[r][v]));  // Keeps this order, which needs the fewest registers.
        }
      }
      prefetcher.step();
    }
    PARAKEET_UNROLL
    for (int r = 0; r < kRows; ++r) {
      PARAKEET_UNROLL
      for (int v = 0; v < kTileVectors; ++v) {
        int32_t* sum = sums + r * kPanelColumns + v * kLanes;
        store(sum, add_pairs(load<Ints>(sum), __m256i(bundles[r][v])));
        asm volatile("" ::: "memory");  // There are no registers to spare for these.
      }
    }
  }
  PARAKEET_UNROLL
  for (int r = 0; r < kRows; ++r) {
    PARAKEET_UNROLL
    for (int v = 0; v < kTileVectors; ++v) emit(r, v, to_floats(load<Ints>(sums + r * kPanelColumns + v * kLanes)));
  }
}

#else

constexpr int kRotatedTileRows = kInt8TileRows;
PARAKEET_INLINE size_t rotated_row_bytes(int depth) { return depth + sizeof(float); }

#endif

}  // namespace parakeet::PARAKEET_ISA
