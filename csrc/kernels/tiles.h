// The two inner loops of every matmul: a few input rows times a few vectors of columns, held in registers.
#pragma once

#include "kernels/simd/vector.h"

namespace parakeet::PARAKEET_ISA {

constexpr int kTileColumns = kTileVectors * kLanes;

// Columns in strips (layout.h) whose entries are `Entry`: float, uint16_t for bfloat16, or int32_t for four int8
// values.
template <class Entry>
struct Strips {
  Entry* data;
  size_t stride;  // Entries from one strip to the next.

  PARAKEET_INLINE Entry* at(int column, int step = 0) const {
    return data + column / kStripColumns * stride + static_cast<size_t>(step) * kStripColumns + column % kStripColumns;
  }
  // A tile lies within one strip, or takes one vector from each of several.
  PARAKEET_INLINE size_t vector_stride() const { return kLanes == kStripColumns ? stride : kLanes; }
};

// Fetches the weights of the next task from memory at an even pace while this one computes.
struct Prefetcher {
  uintptr_t address = 0;
  size_t pace = 0;

  PARAKEET_INLINE void step() {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    address += pace;
  }
};

struct NoPrefetch {
  PARAKEET_INLINE void step() {}
};

// Calls body(first_row, row_count as a constant) on tiles of nearly equal height: a tile of one row is slow.
template <int kMostRows, class Body>
PARAKEET_INLINE void for_row_tiles(int rows, const Body& body) {
  const int tiles = divide_up(rows, kMostRows);
  const int height = rows / tiles;
  for (int tile = 0, row = 0, taller = rows % tiles; tile < tiles; ++tile) {
    const int count = height + (tile < taller ? 1 : 0);
    with_constant<kMostRows>(count, [&](auto constant) { body(row, constant); });
    row += count;
  }
}

PARAKEET_INLINE Floats load_columns(const float* source) { return load(source); }
PARAKEET_INLINE Floats load_columns(const uint16_t* source) { return Floats(load_16_bit(source) << 16); }

struct FloatOperands {
  const float* inputs;
  size_t input_stride;
  int depth;
  float* sums;
  size_t sum_stride;
  bool accumulate;
};

template <int kRows, int kVectors, class Entry, class Prefetch>
__attribute__((noinline)) void float_tile(const FloatOperands& operands, int row, const Strips<Entry>& strips,
                                          int column, Prefetch& prefetcher) {
  const float* inputs = operands.inputs + row * operands.input_stride;
  float* target = operands.sums + row * operands.sum_stride + column;
  const Entry* weights = strips.at(column);
  Prefetch ahead = prefetcher;
  Floats sums[kRows][kVectors];
  PARAKEET_UNROLL
  for (int r = 0; r < kRows; ++r) {
    PARAKEET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      sums[r][v] = operands.accumulate ? load(target + r * operands.sum_stride + v * kLanes) : Floats{};
    }
  }
  for (const float* end = inputs + operands.depth; inputs != end; ++inputs, weights += kStripColumns) {
    Floats columns[kVectors];
    PARAKEET_UNROLL
    for (int v = 0; v < kVectors; ++v) columns[v] = load_columns(weights + v * strips.vector_stride());
    PARAKEET_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Floats input = splat(inputs[r * operands.input_stride]);
      PARAKEET_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = fma(input, columns[v], sums[r][v]);
    }
    ahead.step();
  }
  prefetcher = ahead;
  const size_t sum_stride = operands.sum_stride;
  PARAKEET_UNROLL
  for (int r = 0; r < kRows; ++r) {
    PARAKEET_UNROLL
    for (int v = 0; v < kVectors; ++v) store(target + r * sum_stride + v * kLanes, sums[r][v]);
  }
}

// Writes whole vectors: rows of sums need room for `columns` rounded up to a strip.
template <class Entry, class Prefetch = NoPrefetch>
void multiply_floats(const FloatOperands& operands, int rows, const Strips<Entry>& strips, int columns,
                     Prefetch&& prefetcher = {}) {
  for (int column = 0; column < columns; column += kTileColumns) {
    with_constant<kTileVectors>(divide_up(columns - column, kLanes), [&](auto vectors) {
      for_row_tiles<kFloatTileRows>(rows, [&](int row, auto height) {
        float_tile<decltype(height)::value, decltype(vectors)::value>(operands, row, strips, column, prefetcher);
      });
    });
  }
}

// Sums `steps` steps of int8 products and gives each vector of sums to emit(row, vector, sums).
// start(vector) is the first value of the sums, which cancels the inputs' offset.
template <int kRows, class Start, class Emit>
PARAKEET_INLINE void int8_tile(const uint8_t* inputs, size_t input_stride, const int32_t* weights, size_t vector_stride,
                               int steps, Prefetcher& prefetcher, const Start& start, const Emit& emit) {
  Ints sums[kRows][kTileVectors];
  PARAKEET_UNROLL
  for (int v = 0; v < kTileVectors; ++v) {
    PARAKEET_UNROLL
    for (int r = 0; r < kRows; ++r) sums[r][v] = kInputOffset != 0 ? start(v) : Ints{};
  }
  const uint8_t* end = inputs + 4 * steps;
#pragma GCC unroll 1
  for (; inputs != end; inputs += 4 * kStepsPerLoad) {
    PARAKEET_UNROLL
    for (int step = 0; step < kStepsPerLoad; ++step, weights += kStripColumns) {
      decltype(dot_weights(Ints{})) columns[kTileVectors];
      PARAKEET_UNROLL
      for (int v = 0; v < kTileVectors; ++v) columns[v] = dot_weights(load<Ints>(weights + v * vector_stride));
      PARAKEET_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const auto input = dot_inputs(inputs + r * input_stride, step);
        PARAKEET_UNROLL
        for (int v = 0; v < kTileVectors; ++v) sums[r][v] = dot(sums[r][v], input, columns[v]);
      }
      prefetcher.step();
    }
  }
  PARAKEET_UNROLL
  for (int r = 0; r < kRows; ++r) {
    PARAKEET_UNROLL
    for (int v = 0; v < kTileVectors; ++v) emit(r, v, to_floats(sums[r][v]));
  }
}

// Fills one strip, `steps` long, from the rows that become its columns. read(column, step, lanes) gives consecutive
// 32-bit entries of a row. Columns from `count` on are zero.
template <class Read>
PARAKEET_INLINE void pack_strip(int count, int steps, void* strip, const Read& read) {
  for (int first = 0; first < kStripColumns; first += kLanes) {
    sweep(steps, [&](int step, auto lanes) PARAKEET_INLINE_LAMBDA {
      Floats block[kLanes];
      PARAKEET_UNROLL
      for (int i = 0; i < kLanes; ++i) block[i] = first + i < count ? read(first + i, step, lanes) : Floats{};
      transpose(block);
      float* target = static_cast<float*>(strip) + static_cast<size_t>(step) * kStripColumns + first;
      PARAKEET_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        if (i < lanes.count) store(target + i * kStripColumns, block[i]);
      }
    });
  }
}

inline void pack_rows(const void* rows, size_t stride, int count, int steps, void* strip) {
  pack_strip(count, steps, strip, [=](int column, int step, auto lanes) PARAKEET_INLINE_LAMBDA {
    return lanes.read(static_cast<const float*>(rows) + column * stride + step);
  });
}

}  // namespace parakeet::PARAKEET_ISA
