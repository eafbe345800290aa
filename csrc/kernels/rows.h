// Normalising, rotating and quantising one row of inputs.
#pragma once

#include "kernels/kernels.h"
#include "kernels/overflow.h"
#include "kernels/simd/math.h"

namespace parakeet::PARAKEET_ISA {

inline void layer_norm(const float* row, int width, const Norm& norm, float* output) {
  const auto count = static_cast<float>(width);
  const float mean = sum_of(width, [&](int i, auto lanes) { return lanes.read(row + i); }) / count;
  const float squares = sum_of(width, [&](int i, auto lanes) {
    const Floats centred = lanes.read(row + i) - mean;
    return centred * centred;
  });
  const float inverse_deviation = 1 / __builtin_sqrtf(squares / count + kNormEpsilon);
  sweep(width, [=](int i, auto lanes) {
    const Floats standard = (lanes.read(row + i) - mean) * inverse_deviation;
    lanes.write(output + i, fma(standard, lanes.read(norm.gain + i), lanes.read(norm.bias + i)));
  });
}

struct RotationSigns {
  constexpr RotationSigns() {
    for (int i = 0; i < kRotationBlock; ++i) values[i] = (kRotationSigns[i / 64] >> i % 64 & 1) ? -1.0F : 1.0F;
  }
  alignas(64) float values[kRotationBlock]{};
};
inline constexpr RotationSigns kSigns;
constexpr int kBlockVectors = kRotationBlock / kLanes;

template <int kDistance = 1>
PARAKEET_INLINE Floats hadamard_within(Floats values) {
  if constexpr (kDistance == kLanes) {
    return values;
  } else {
    const Floats signs = (lane_numbers() & kDistance) != 0 ? splat(-1.0F) : splat(1.0F);
    return hadamard_within<2 * kDistance>(fma(values, signs, swap_lanes<kDistance>(values)));
  }
}

template <int kDistance = 1>
PARAKEET_INLINE void hadamard_across(Floats (&block)[kBlockVectors]) {
  PARAKEET_UNROLL
  for (int v = 0; v < kBlockVectors; ++v) {
    if (v & kDistance) continue;
    const Floats sum = block[v] + block[v + kDistance];
    block[v + kDistance] = block[v] - block[v + kDistance];
    block[v] = sum;
  }
  if constexpr (2 * kDistance < kBlockVectors) hadamard_across<2 * kDistance>(block);
}

// Returns the largest magnitude of the result.
template <bool kTransposed>
PARAKEET_INLINE float rotate_blocks(const float* source, int count, float* target) {
  Floats peaks[2] = {};
  for (int first = 0; first < count; first += kRotationBlock) {
    Floats block[kBlockVectors];
    PARAKEET_UNROLL
    for (int v = 0; v < kBlockVectors; ++v) {
      const Floats values = load(source + first + v * kLanes);
      block[v] = hadamard_within(kTransposed ? values : values * load(kSigns.values + v * kLanes));
    }
    hadamard_across(block);
    PARAKEET_UNROLL
    for (int v = 0; v < kBlockVectors; ++v) {
      peaks[v % 2] = maximum(peaks[v % 2], magnitude(block[v]));
      store(target + first + v * kLanes, kTransposed ? block[v] * load(kSigns.values + v * kLanes) : block[v]);
    }
  }
  return reduce_max(maximum(peaks[0], peaks[1]));
}

inline void rotate(float* values, int count, bool transposed) {
  if (transposed) {
    rotate_blocks<true>(values, count, values);
  } else {
    rotate_blocks<false>(values, count, values);
  }
}

// Maps -peak..peak to -127..127. Returns the sum of the integers.
PARAKEET_INLINE float quantise(const float* values, int count, float peak, uint8_t* target) {
  constexpr float kShift = kRounder + kInputOffset;
  const Floats factor = splat(peak > 1e-30F ? 127 / peak : 0.0F);
  Floats sum{};
  for (int i = 0; i < count; i += kLanes) {
    const Floats rounded = fma(load(values + i), factor, splat(kShift));
    store_low_bytes(target + i, Ints(rounded));
    sum += rounded - kShift;
  }
  return reduce_sum(sum);
}

inline void prepare_rotated(const float* row, int width, uint8_t* prepared, float* scratch) {
  const int depth = round_up(width, kRotationBlock);
  if (depth != width) {
    __builtin_memmove(scratch, row, width * sizeof(float));
    __builtin_memset(scratch + width, 0, (depth - width) * sizeof(float));
    row = scratch;
  }
  float peak = rotate_blocks<false>(row, depth, scratch);
  quantise(scratch, depth, peak, prepared);
#ifdef PARAKEET_ISA_AVX2
  if (!list_overflows(prepared, depth)) {
    // The values are all of much the same size, so they lose little to coarser steps.
    peak *= 127 / kPeakWithoutOverflow;
    quantise(scratch, depth, peak, prepared);
    list_overflows(prepared, depth);
  }
#endif
  store(prepared + depth, peak / 127);
}

inline void prepare_grouped(const float* row, int width, uint8_t* prepared) {
  const int groups = width / kInputGroup;
  auto* scales = reinterpret_cast<float*>(prepared + width);
  for (int group = 0; group < groups; ++group) {
    const float* values = row + group * kInputGroup;
    const float peak = max_of(kInputGroup, [&](int i, auto lanes) { return magnitude(lanes.read(values + i)); });
    scales[group] = peak / 127;
    scales[groups + group] = quantise(values, kInputGroup, peak, prepared + group * kInputGroup);
  }
}

// An odd number of cache lines, so that rows fall into different sets.
inline size_t prepared_stride(const Matrix& matrix) {
  const size_t inputs = matrix.inputs;
  size_t bytes = inputs * sizeof(float);
  if (input_format(matrix.format) == InputFormat::kRotated)
    bytes = rotated_row_bytes(round_up(matrix.inputs, kRotationBlock));
  if (input_format(matrix.format) == InputFormat::kGrouped) bytes = inputs + inputs / kInputGroup * 2 * sizeof(float);
  return (divide_up(bytes, 64) | 1) * 64;
}

inline void prepare_row(const Matrix& matrix, const float* row, const Norm* norm, uint8_t* prepared, float* scratch) {
  if (norm) {
    layer_norm(row, matrix.inputs, *norm, scratch);
    row = scratch;
  }
  switch (input_format(matrix.format)) {
    case InputFormat::kFloat:
      __builtin_memcpy(prepared, row, matrix.inputs * sizeof(float));
      break;
    case InputFormat::kRotated:
      prepare_rotated(row, matrix.inputs, prepared, scratch);
      break;
    case InputFormat::kGrouped:
      prepare_grouped(row, matrix.inputs, prepared);
      break;
  }
}

}  // namespace parakeet::PARAKEET_ISA
