// How weights and inputs lie in memory. Every instruction set shares these layouts, and model files depend on them.
#pragma once

#include <cstddef>
#include <cstdint>

// Kernels are compiled once per instruction set. A shared out-of-line copy of a function could come from any of them.
#define PARAKEET_INLINE inline __attribute__((always_inline))

namespace parakeet {

template <class T>
PARAKEET_INLINE constexpr T divide_up(T value, int divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
PARAKEET_INLINE constexpr T round_up(T value, int multiple) {
  return divide_up(value, multiple) * multiple;
}

// The right-hand side of every matmul is held in strips of 16 columns. One step along a strip is 64 bytes: a float
// per column, or four consecutive int8 values per column.
constexpr int kStripColumns = 16;
constexpr int kStepBytes = 64;
constexpr int kPanelColumns = 64;  // The columns of one task.
constexpr int kDepthBlock = 1024;  // Weights that need unpacking are unpacked this deep at a time.
constexpr int kRotationBlock = 128;
constexpr int kInputGroup = 32;

// A set bit negates that input of a block before the Walsh-Hadamard transform. Without these fixed random signs the
// mean of a rectified input would pile up in one coefficient.
constexpr uint64_t kRotationSigns[2] = {0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9};

enum class WeightFormat : uint8_t { kF32, kF16, kQ8_0, kQ5_0, kQ4_0, kQ6_K, kQ5_K, kQ4_K, kInt8, kInt4 };

// A constant matrix: y[output] = sum of weight[output][input] * x[input], plus the bias if there is one.
// ggml's formats hold one output after another. For kInt8 and kInt4, see RotatedLayout.
struct Matrix {
  WeightFormat format = WeightFormat::kF32;
  int outputs = 0;
  int inputs = 0;
  const uint8_t* data = nullptr;
  const float* bias = nullptr;
};

// A bundle is the first two, or the last two, values of each of four consecutive steps. No bundle of one output's
// weights has a larger norm than this, which overflow.h relies on. Few would, even without the rule.
constexpr int kBundle = 8;
constexpr int kLargestBundleNorm = 200;

// What the sixteen codes of kInt4 stand for: the best levels for a normal distribution, which rotated weights follow.
constexpr int8_t kInt4Levels[16] = {-70, -53, -41, -32, -24, -17, -10, -3, 3, 10, 17, 24, 32, 41, 53, 70};
static_assert(kBundle * kInt4Levels[15] * kInt4Levels[15] <= kLargestBundleNorm * kLargestBundleNorm);
constexpr int kDeepestInt4 = 4 * kDepthBlock;  // A whole panel must fit in the scratch memory, unpacked.

// Rotated weights in strips, then a float scale per output, then each output's int32 sum. Spare outputs are zero.
// In kInt4 two steps share their 64 bytes: the first has the low halves.
struct RotatedLayout {
  PARAKEET_INLINE RotatedLayout(WeightFormat format, int outputs, int inputs)
      : columns(round_up(outputs, kPanelColumns)),
        depth(round_up(inputs, kRotationBlock)),
        column_bytes(format == WeightFormat::kInt4 ? depth / 2 : depth),
        scales_offset(columns * column_bytes),
        sums_offset(scales_offset + columns * sizeof(float)),
        bytes(sums_offset + columns * sizeof(int32_t)) {}

  size_t columns;
  size_t depth;
  size_t column_bytes;
  size_t scales_offset;
  size_t sums_offset;
  size_t bytes;
};

// What a weight format multiplies with.
enum class InputFormat : uint8_t {
  kFloat,
  kRotated,  // Rotated int8 values, then one scale, then whatever overflow.h adds.
  kGrouped,  // int8 values, then a scale per group, then the sum of each group's values.
};

PARAKEET_INLINE InputFormat input_format(WeightFormat format) {
  if (format == WeightFormat::kF32 || format == WeightFormat::kF16) return InputFormat::kFloat;
  return format == WeightFormat::kInt8 || format == WeightFormat::kInt4 ? InputFormat::kRotated : InputFormat::kGrouped;
}

}  // namespace parakeet
