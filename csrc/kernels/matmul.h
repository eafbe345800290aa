// One panel of a matmul with constant weights: getting each format's weights to a tile, and the sums to the output.
#pragma once

#include "kernels/block_formats.h"
#include "kernels/kernels.h"
#include "kernels/overflow.h"
#include "kernels/rows.h"
#include "kernels/simd/math.h"

namespace parakeet::PARAKEET_ISA {

// Applies the bias, activation and residual to sums that are kPanelColumns apart, and writes them out.
template <Activation kActivation>
void finish_rows(const PanelMatmul& matmul, const float* sums, int first_row, int rows, int column, int columns) {
  const float* bias = matmul.matrix->bias;
  const Floats scale = splat(matmul.scale);
  for (int row = first_row; row < first_row + rows; ++row, sums += kPanelColumns) {
    const size_t offset = row * matmul.stride + column;
    const float* residual = matmul.residual;
    float* output = matmul.output + offset;
    sweep(columns, [=](int i, auto lanes) PARAKEET_INLINE_LAMBDA {
      Floats values = load(sums + i);
      if (bias) values += lanes.read(bias + column + i);
      if (kActivation == Activation::kRelu) values = relu(values);
      if (kActivation == Activation::kSilu) values = silu(values);
      lanes.write(output + i, residual ? fma(values, scale, lanes.read(residual + offset + i)) : values * scale);
    });
  }
}

inline void finish(const PanelMatmul& matmul, const float* sums, int first_row, int rows, int column, int width) {
  const int columns = smaller(width, matmul.matrix->outputs - column);
  switch (matmul.activation) {
    case Activation::kNone:
      return finish_rows<Activation::kNone>(matmul, sums, first_row, rows, column, columns);
    case Activation::kRelu:
      return finish_rows<Activation::kRelu>(matmul, sums, first_row, rows, column, columns);
    case Activation::kSilu:
      return finish_rows<Activation::kSilu>(matmul, sums, first_row, rows, column, columns);
  }
}

PARAKEET_INLINE int panel_width(const PanelMatmul& matmul) {
  return smaller(kPanelColumns, matmul.matrix->outputs - matmul.first_column);
}

// Paced to cover the next panel in the `steps` that each tile of this one takes.
PARAKEET_INLINE Prefetcher prefetch_next_panel(const PanelMatmul& matmul, size_t column_bytes, int tile_rows,
                                               size_t steps) {
  const size_t panel_bytes = column_bytes * kPanelColumns;
  const size_t all_steps = steps * divide_up(matmul.rows, tile_rows) * (kPanelColumns / kTileColumns);
  const auto here = reinterpret_cast<uintptr_t>(matmul.matrix->data) + matmul.first_column * column_bytes;
  if (matmul.first_column + kPanelColumns >= matmul.matrix->outputs) return {here, 0};
  return {here + panel_bytes, static_cast<size_t>(smaller(kStepBytes, (panel_bytes + all_steps - 1) / all_steps))};
}

// Rotated int8 weights, as the tile reads them.
struct Int8Panel {
  Strips<const int32_t> strips;
  const float* scales;
  const int32_t* sums;
  int depth;
  int32_t* totals;  // For each row, where overflow.h applies.
};

template <int kRows>
__attribute__((noinline)) void rotated_tile(const Int8Panel& panel, [[maybe_unused]] int row, int column,
                                            const uint8_t* inputs, size_t stride, Prefetcher& prefetcher,
                                            float* __restrict sums) {
  Prefetcher ahead = prefetcher;
  const auto emit = [&](int r, int v, Floats values) PARAKEET_INLINE_LAMBDA {
    const float input_scale = load<float>(inputs + r * stride + panel.depth);
    store(sums + r * kPanelColumns + v * kLanes, values * input_scale * load(panel.scales + column + v * kLanes));
  };
#ifdef PARAKEET_ISA_AVX2
  bundled_tile<kRows>(inputs, stride, panel.depth, panel.strips.at(column), ahead,
                      panel.totals + row * kPanelColumns + column, emit);
#else
  int8_tile<kRows>(
      inputs, stride, panel.strips.at(column), panel.strips.vector_stride(), panel.depth / 4, ahead,
      [&](int v) PARAKEET_INLINE_LAMBDA {
        return Ints(load<Words>(panel.sums + column + v * kLanes) * static_cast<uint32_t>(-kInputOffset));
      },
      emit);
#endif
  prefetcher = ahead;
}

inline void unpack_int4(const uint8_t* codes, size_t bytes, uint8_t* values) {
  for (size_t at = 0; at < bytes; at += kStepBytes, values += 2 * kStepBytes) {
    PARAKEET_UNROLL
    for (int i = 0; i < kStepBytes; i += sizeof(Words)) {
      const auto pairs = load<Words>(codes + at + i);
      store(values + i, look_up(kInt4Levels, pairs & 0x0F0F0F0F));
      store(values + kStepBytes + i, look_up(kInt4Levels, pairs >> 4 & 0x0F0F0F0F));
    }
  }
}

inline void multiply_rotated(const PanelMatmul& matmul, float* scratch) {
  const Matrix& matrix = *matmul.matrix;
  const RotatedLayout layout(matrix.format, matrix.outputs, matrix.inputs);
  const uint8_t* values = matrix.data + matmul.first_column * layout.column_bytes;
  if (matrix.format == WeightFormat::kInt4) {
    unpack_int4(values, kPanelColumns * layout.column_bytes, reinterpret_cast<uint8_t*>(scratch));
    values = reinterpret_cast<uint8_t*>(scratch);
  }
  const Int8Panel panel{{reinterpret_cast<const int32_t*>(values), layout.depth / 4 * kStripColumns},
                        reinterpret_cast<const float*>(matrix.data + layout.scales_offset) + matmul.first_column,
                        reinterpret_cast<const int32_t*>(matrix.data + layout.sums_offset) + matmul.first_column,
                        static_cast<int>(layout.depth),
                        reinterpret_cast<int32_t*>(scratch) + (kDepthBlock + kMostTileRows) * kPanelColumns};
  Prefetcher prefetcher = prefetch_next_panel(matmul, layout.column_bytes, kRotatedTileRows, layout.depth / 4);
  float* sums = scratch + kDepthBlock * kPanelColumns;
  const size_t stride = prepared_stride(matrix);
#ifdef PARAKEET_ISA_AVX2
  for (int row = 0; row < matmul.rows; ++row) {
    multiply_overflows(matmul.prepared + row * stride, panel.depth, panel.strips, panel.totals + row * kPanelColumns);
  }
#endif
  for (int column = 0; column < panel_width(matmul); column += kTileColumns) {
    for_row_tiles<kRotatedTileRows>(matmul.rows, [&](int row, auto height) {
      rotated_tile<decltype(height)::value>(panel, row, column, matmul.prepared + row * stride, stride, prefetcher,
                                            sums);
      finish(matmul, sums, row, height, matmul.first_column + column, kTileColumns);
    });
  }
}

PARAKEET_INLINE Floats read_weights(const float* source, AllLanes lanes) { return lanes.read(source); }
PARAKEET_INLINE Floats read_weights(const float* source, FirstLanes lanes) { return lanes.read(source); }
PARAKEET_INLINE Floats read_weights(const uint16_t* source, AllLanes /*lanes*/) { return load_halves(source); }
PARAKEET_INLINE Floats read_weights(const uint16_t* source, FirstLanes lanes) {
  uint16_t halves[kLanes] = {};
  __builtin_memcpy(halves, source, smaller(lanes.count, kLanes) * sizeof(uint16_t));
  return load_halves(halves);
}

inline float multiply_row(const Matrix& matrix, int output, const float* inputs) {
  const auto* weights = reinterpret_cast<const uint16_t*>(matrix.data) + static_cast<size_t>(output) * matrix.inputs;
  const float sum = sum_of(
      matrix.inputs, [=](int i, auto lanes) { return read_weights(weights + i, lanes) * lanes.read(inputs + i); });
  return matrix.bias ? sum + matrix.bias[output] : sum;
}

// Weights of float, or of uint16_t for f16.
template <class Weight>
void multiply_dense(const PanelMatmul& matmul, float* scratch) {
  const size_t inputs = matmul.matrix->inputs;
  const auto* weights = reinterpret_cast<const Weight*>(matmul.matrix->data) + matmul.first_column * inputs;
  const int width = panel_width(matmul);
  float* sums = scratch + kDepthBlock * kPanelColumns;
  Prefetcher prefetcher = prefetch_next_panel(matmul, inputs * sizeof(Weight), kFloatTileRows, inputs);
  for (int first = 0; first < matmul.matrix->inputs; first += kDepthBlock) {
    const int depth = smaller(kDepthBlock, matmul.matrix->inputs - first);
    const Strips<float> strips{scratch, static_cast<size_t>(depth) * kStripColumns};
    for (int column = 0; column < width; column += kStripColumns) {
      const Weight* rows = weights + column * inputs + first;
      pack_strip(width - column, depth, strips.at(column), [=](int row, int step, auto lanes) PARAKEET_INLINE_LAMBDA {
        return read_weights(rows + row * inputs + step, lanes);
      });
    }
    const FloatOperands operands{reinterpret_cast<const float*>(matmul.prepared) + first,
                                 prepared_stride(*matmul.matrix) / sizeof(float),
                                 depth,
                                 sums,
                                 kPanelColumns,
                                 first > 0};
    multiply_floats(operands, matmul.rows, strips, width, prefetcher);
  }
  finish(matmul, sums, 0, matmul.rows, matmul.first_column, width);
}

// One depth block of a panel of ggml blocks, unpacked into strips.
template <class Block>
struct GroupedPanel {
  static constexpr int kGroups = kDepthBlock / Block::kGroup;
  static constexpr int kGroupSteps = Block::kGroup / 4;
  static constexpr size_t kValueStride = kDepthBlock / 4 * kStripColumns;
  static constexpr size_t kGroupStride = kGroups * kStripColumns;
  static constexpr int kStrips = kPanelColumns / kStripColumns;

  int32_t values[kStrips * kValueStride];
  float scales[kStrips * kGroupStride];
  float minimums[kStrips * kGroupStride];
  int32_t starts[kStrips * kGroupStride];
  // One strip's columns, decoded but not yet transposed.
  int32_t decoded_values[kStripColumns][kDepthBlock / 4];
  float decoded_scales[kStripColumns][kGroups];
  float decoded_minimums[kStripColumns][kGroups];

  void unpack_strip(int strip, const uint8_t* rows, size_t row_bytes, int count, int depth) {
    for (int row = 0; row < count; ++row) {
      const uint8_t* block = rows + row * row_bytes;
      for (int first = 0; first < depth; first += Block::kSize, block += Block::kBytes) {
        const int group = first / Block::kGroup;
        Block::decode(block, {reinterpret_cast<uint8_t*>(decoded_values[row]) + first, decoded_scales[row] + group,
                              decoded_minimums[row] + group});
      }
    }
    const int groups = depth / Block::kGroup;
    pack_rows(decoded_values, kDepthBlock / 4, count, depth / 4, values + strip * kValueStride);
    pack_rows(decoded_scales, kGroups, count, groups, scales + strip * kGroupStride);
    if (Block::kHasMinimum) pack_rows(decoded_minimums, kGroups, count, groups, minimums + strip * kGroupStride);
    if (kInputOffset != 0) cancel_input_offset(strip, groups);
  }

  void cancel_input_offset(int strip, int groups) {
    uint8_t offsets[4 * kStepsPerLoad];
    __builtin_memset(offsets, kInputOffset, sizeof offsets);
    const auto zeros = dot_inputs(offsets, 0);
    for (int group = 0; group < groups; ++group) {
      for (int lane = 0; lane < kStripColumns; lane += kLanes) {
        const int32_t* source = values + strip * kValueStride + group * kGroupSteps * kStripColumns + lane;
        Ints sum{};
        for (int step = 0; step < kGroupSteps; ++step) {
          sum = dot(sum, zeros, dot_weights(load<Ints>(source + step * kStripColumns)));
        }
        store(starts + strip * kGroupStride + group * kStripColumns + lane, -sum);
      }
    }
  }

  // Adds the products of `depth` inputs from `first` on to the sums. `inputs` is a whole prepared row of `width`.
  template <int kRows>
  __attribute__((noinline)) void tile(int column, const uint8_t* inputs, size_t stride, int width, int first, int depth,
                                      Prefetcher& prefetcher, float* __restrict sums) const {
    const Strips<const int32_t> weights{values, kValueStride};
    const Strips<const float> layout{scales, kGroupStride};
    const size_t sums_after_scales = width / kInputGroup * sizeof(float);
    Prefetcher ahead = prefetcher;
    for (int group = 0; group < depth / Block::kGroup; ++group) {
      const int input = first + group * Block::kGroup;
      const uint8_t* input_scales = inputs + width + input / kInputGroup * sizeof(float);
      const size_t here = layout.at(column, group) - scales;
      int8_tile<kRows>(
          inputs + input, stride, weights.at(column, group * kGroupSteps), weights.vector_stride(), kGroupSteps, ahead,
          [&](int v) PARAKEET_INLINE_LAMBDA { return load<Ints>(starts + here + v * layout.vector_stride()); },
          [&](int r, int v, Floats products) PARAKEET_INLINE_LAMBDA {
            const size_t at = here + v * layout.vector_stride();
            products *= load(scales + at);
            if (Block::kHasMinimum) {
              const float input_sum = load<float>(input_scales + r * stride + sums_after_scales);
              products = fma(-load(minimums + at), splat(input_sum), products);
            }
            float* sum = sums + r * kPanelColumns + v * kLanes;
            store(sum, fma(products, splat(load<float>(input_scales + r * stride)), load(sum)));
          });
    }
    prefetcher = ahead;
  }
};

template <class Block>
void multiply_grouped(const PanelMatmul& matmul, float* scratch) {
  static_assert(sizeof(GroupedPanel<Block>) <= sizeof(float) * kDepthBlock * kPanelColumns);
  auto& panel = *reinterpret_cast<GroupedPanel<Block>*>(scratch);
  float* sums = scratch + kDepthBlock * kPanelColumns;
  __builtin_memset(sums, 0, sizeof(float) * matmul.rows * kPanelColumns);
  const int inputs = matmul.matrix->inputs;
  const int width = panel_width(matmul);
  const size_t row_bytes = static_cast<size_t>(inputs) / Block::kSize * Block::kBytes;
  const size_t stride = prepared_stride(*matmul.matrix);
  Prefetcher prefetcher = prefetch_next_panel(matmul, row_bytes, kInt8TileRows, inputs / 4);
  for (int first = 0; first < inputs; first += kDepthBlock) {
    const int depth = smaller(kDepthBlock, inputs - first);
    const uint8_t* blocks =
        matmul.matrix->data + matmul.first_column * row_bytes + first / Block::kSize * Block::kBytes;
    for (int column = 0; column < round_up(width, kTileColumns); column += kStripColumns) {
      const int count = larger(0, smaller(kStripColumns, width - column));
      panel.unpack_strip(column / kStripColumns, blocks + (count > 0 ? column * row_bytes : 0), row_bytes, count,
                         depth);
    }
    for (int column = 0; column < width; column += kTileColumns) {
      for_row_tiles<kInt8TileRows>(matmul.rows, [&](int row, auto height) {
        panel.template tile<decltype(height)::value>(column, matmul.prepared + row * stride, stride, inputs, first,
                                                     depth, prefetcher, sums + row * kPanelColumns + column);
      });
    }
  }
  finish(matmul, sums, 0, matmul.rows, matmul.first_column, width);
}

inline void multiply_panel(const PanelMatmul& matmul, float* scratch) {
  switch (matmul.matrix->format) {
    case WeightFormat::kInt8:
    case WeightFormat::kInt4:
      return multiply_rotated(matmul, scratch);
    case WeightFormat::kF32:
      return multiply_dense<float>(matmul, scratch);
    case WeightFormat::kF16:
      return multiply_dense<uint16_t>(matmul, scratch);
    case WeightFormat::kQ8_0:
      return multiply_grouped<BlockQ8>(matmul, scratch);
    case WeightFormat::kQ5_0:
      return multiply_grouped<BlockQ5>(matmul, scratch);
    case WeightFormat::kQ4_0:
      return multiply_grouped<BlockQ4>(matmul, scratch);
    case WeightFormat::kQ6_K:
      return multiply_grouped<BlockQ6>(matmul, scratch);
    case WeightFormat::kQ5_K:
      return multiply_grouped<BlockK<true>>(matmul, scratch);
    case WeightFormat::kQ4_K:
      return multiply_grouped<BlockK<false>>(matmul, scratch);
  }
}

}  // namespace parakeet::PARAKEET_ISA
