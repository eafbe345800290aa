#include "ops/positions.h"

#include <cmath>

#include "base/platform.h"
#include "ops/weight_formats.h"

namespace parakeet {

void fill_sinusoids(ThreadPool& pool, int first_distance, int rows, int width, float* output) {
  // Single precision throughout, as in training.
  std::vector<float> frequencies(width / 2);
  const auto decay = static_cast<float>(-std::log(10000.0) / width);
  for (int i = 0; i < width / 2; ++i) frequencies[i] = std::exp(static_cast<float>(2 * i) * decay);
  pool.run(rows, [&](int row, int /*thread*/) {
    float* target = output + static_cast<size_t>(row) * width;
    for (const float frequency : frequencies) {
      const float angle = static_cast<float>(-(first_distance + row)) * frequency;
      *target++ = std::sin(angle);
      *target++ = std::cos(angle);
    }
  });
}

PositionTable PositionProjector::table(const Attention& attention, int reach) {
  const int radius = round_up(reach + 1, kStripColumns);
  PositionTable table{nullptr, PositionCache::kRadius, attention.position.outputs() / attention.heads,
                      attention.position.matrices.front().format != WeightFormat::kF32};
  PositionCache& cache = *attention.cache;
  if (radius > cache.filled_radius_ && radius <= table.radius && !cache.growing_.exchange(true)) {
    const auto stop_growing = [](PositionCache* grown) { grown->growing_ = false; };
    const std::unique_ptr<PositionCache, decltype(stop_growing)> claim(&cache, stop_growing);
    if (radius > cache.filled_radius_) {
      table.data = cache.memory_.reserve<uint8_t>(table.head_bytes() * attention.heads);
      project(attention, table, cache.filled_radius_, radius);
      cache.filled_radius_ = radius;
      if (attention.position.is_mapped) {
        const Matrix& weights = attention.position.matrices.front();
        release_mapped_pages(weights.data, encoded_bytes(weights.format, weights.outputs, weights.inputs).value_or(0));
      }
    }
  }
  if (radius <= cache.filled_radius_) {
    table.data = cache.memory_.data<uint8_t>();
  } else {
    table.radius = radius;
    table.data = uncached_.reserve<uint8_t>(table.head_bytes() * attention.heads);
    project(attention, table, 0, radius);
  }
  return table;
}

void PositionProjector::project(const Attention& attention, const PositionTable& table, int inner, int outer) {
  const int width = attention.position.inputs();
  if (sinusoids_.count() != 2 * outer) {
    sinusoids_ = Frames(2 * outer, width);
    fill_sinusoids(cpu_.pool(), -outer, 2 * outer, width, sinusoids_.row(0));
  }
  for (const int side : {-outer, inner}) {
    for_blocks((outer - inner) / kStripColumns, kRowBlock / kStripColumns, [&](int first_strip, int strips) {
      const int distance = side + first_strip * kStripColumns;
      const size_t strip_floats = static_cast<size_t>(kStripColumns) * width;
      auto* rows = projected_.reserve<float>(strips * strip_floats);
      cpu_.linear(attention.position, sinusoids_.row(outer + distance), strips * kStripColumns, rows);
      cpu_.pool().run(attention.heads, [&](int head, int /*thread*/) {
        for (int strip = 0; strip < strips; ++strip) {
          cpu_.kernels().pack_positions(rows + strip * strip_floats + head * table.head_size, width, table.head_size,
                                        table.head(head), table.radius + distance + strip * kStripColumns);
        }
      });
    });
  }
}

}  // namespace parakeet
