// Relative positions: their sinusoids, and each layer's projection of them.
#pragma once

#include <atomic>

#include "ops/cpu.h"

namespace parakeet {

// Row r encodes a key that lies `first_distance + r` frames after its query.
void fill_sinusoids(ThreadPool& pool, int first_distance, int rows, int width, float* output);

// Projected positions for distances from -radius to radius - 1, one head after another.
struct PositionTable {
  uint8_t* data = nullptr;
  int radius = 0;
  int head_size = 0;
  bool narrow = false;

  size_t head_bytes() const { return size_t{2} * radius * head_size * (narrow ? sizeof(uint16_t) : sizeof(float)); }
  PositionStrips head(int index) const { return {data + index * head_bytes(), radius, narrow}; }
};

// The projection depends on no input, so each layer keeps what ordinary windows need. It grows outwards from distance
// 0, on memory that stays untouched until then. Calls on any thread share it, and none ever waits for another.
class PositionCache {
 public:
  static constexpr int kRadius = 512;

 private:
  friend class PositionProjector;
  Buffer memory_;
  std::atomic<int> filled_radius_{0};
  std::atomic<bool> growing_{false};
};

// Provides the position tables of one pass.
class PositionProjector {
 public:
  explicit PositionProjector(Cpu& cpu) : cpu_(cpu) {}

  // Covers distances up to `reach` either way. It is valid until the next call.
  PositionTable table(const Attention& attention, int reach);

 private:
  // Fills the distances that lie outside the radius `inner` and inside `outer`.
  void project(const Attention& attention, const PositionTable& table, int inner, int outer);

  Cpu& cpu_;
  Frames sinusoids_;
  Buffer projected_;
  Buffer uncached_;
};

}  // namespace parakeet
