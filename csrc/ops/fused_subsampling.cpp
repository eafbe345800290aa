#include "ops/fused_subsampling.h"

#include <algorithm>
#include <array>

namespace parakeet {
namespace {

constexpr int kTileFrames = 16;

// Computes rows [bin][channel] on demand. Each level keeps only the three rows that the next one's filter covers, so
// everything stays in the cache. Level 0 is the features.
class RowPyramid {
 public:
  RowPyramid(Cpu& cpu, int thread, const Subsampler& subsampler, const Frames& features)
      : cpu_(cpu), subsampler_(subsampler), features_(features) {
    size_t floats = 0;
    for (int index = 0; index <= subsampler.halvings(); ++index) {
      Level& level = levels_.emplace_back();
      level.length = subsampler.halve(features.count(), index);
      level.bins = subsampler.halve(features.width(), index);
      level.channels = index == 0 ? 1 : subsampler.stem.channels;
      level.row_floats =
          round_up(static_cast<size_t>(subsampler.lead + level.bins + 1) * level.channels, kStripColumns);
      level.offset = floats;
      floats += kRingRows * level.row_floats;
    }
    size_t linear_floats = 0;
    for (const Subsampler::Stage& stage : subsampler.stages) {
      linear_floats = std::max(linear_floats, cpu.serial_linear_floats(stage.pointwise, levels_[2].bins));
    }
    rings_ = cpu.scratch(thread, floats + levels_[1].row_floats + linear_floats);
    filtered_ = rings_ + floats;
    linear_scratch_ = filtered_ + levels_[1].row_floats;
  }

  // The last level's row, channel first.
  void flatten(int frame, float* output) {
    const Level& top = levels_.back();
    const float* source = row(subsampler_.halvings(), frame) + subsampler_.lead * top.channels;
    for (int channel = 0; channel < top.channels; ++channel) {
      for (int bin = 0; bin < top.bins; ++bin) *output++ = source[bin * top.channels + channel];
    }
  }

 private:
  static constexpr int kRingRows = 3;

  struct Level {
    int length;
    int bins;
    int channels;
    size_t row_floats;
    size_t offset;
    std::array<int, kRingRows> held{INT_MIN, INT_MIN, INT_MIN};
  };

  // With its bins of padding. Rows outside the sequence are zero.
  const float* row(int index, int time) {  // NOLINT(misc-no-recursion): as deep as there are levels.
    Level& level = levels_[index];
    const int slot = (time + subsampler_.lead) % kRingRows;
    float* padded = rings_ + level.offset + slot * level.row_floats;
    if (level.held[slot] == time) return padded;
    level.held[slot] = time;
    if (time < 0 || time >= level.length) {
      std::fill_n(padded, level.row_floats, 0.0F);
      return padded;
    }
    float* target = std::fill_n(padded, subsampler_.lead * level.channels, 0.0F);
    std::fill_n(target + static_cast<size_t>(level.bins) * level.channels, level.channels, 0.0F);
    if (index == 0) {
      std::copy_n(features_.row(time), level.bins, target);
      return padded;
    }
    const int first = 2 * time - subsampler_.lead;
    const std::array below = {row(index - 1, first), row(index - 1, first + 1), row(index - 1, first + 2)};
    if (index == 1) {
      cpu_.kernels().convolve_stem(subsampler_.stem, below.data(), level.bins, target);
    } else {
      const Subsampler::Stage& stage = subsampler_.stages[index - 2];
      cpu_.kernels().convolve_grid(stage.depthwise, below.data(), level.bins, filtered_);
      cpu_.serial_linear(stage.pointwise, filtered_, level.bins, target, linear_scratch_);
    }
    return padded;
  }

  Cpu& cpu_;
  const Subsampler& subsampler_;
  const Frames& features_;
  std::vector<Level> levels_;
  float* rings_;
  float* filtered_;
  float* linear_scratch_;
};

struct Tile {
  const Frames* features;
  int first_frame;
  int frames;
  size_t first_row;
};

}  // namespace

void subsample_fused(Cpu& cpu, const Subsampler& subsampler, const std::vector<Frames>& features, int skipped,
                     Buffer& flattened, float* output) {
  std::vector<Tile> tiles;
  size_t rows = 0;
  for (const Frames& sequence : features) {
    for_blocks(subsampler.reduce(sequence.count()) - skipped, kTileFrames, [&](int first, int count) {
      tiles.push_back({&sequence, skipped + first, count, rows});
      rows += count;
    });
  }
  const Linear& projection = subsampler.projection;
  for_blocks(static_cast<int>(tiles.size()), kRowBlock / kTileFrames, [&](int first, int count) {
    const size_t first_row = tiles[first].first_row;
    const Tile& last = tiles[first + count - 1];
    const size_t block_rows = last.first_row + last.frames - first_row;
    auto* block = flattened.reserve<float>(block_rows * projection.inputs());
    cpu.pool().run(count, [&](int task, int thread) {
      const Tile& tile = tiles[first + task];
      RowPyramid pyramid(cpu, thread, subsampler, *tile.features);
      for (int frame = 0; frame < tile.frames; ++frame) {
        pyramid.flatten(tile.first_frame + frame, block + (tile.first_row - first_row + frame) * projection.inputs());
      }
    });
    cpu.linear(projection, block, static_cast<int>(block_rows), output + first_row * projection.outputs());
  });
}

}  // namespace parakeet
