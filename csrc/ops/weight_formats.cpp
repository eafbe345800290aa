#include "ops/weight_formats.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <vector>

#include "base/errors.h"

namespace parakeet {
namespace {

constexpr float kInt4Deviation = 25.6F;  // That of the distribution which kInt4Levels are best for.
constexpr float kDither = 1.0F / 64;
constexpr float kRoundingNorm = 1.5F;  // More than rounding can add to a bundle's.

// One output's weights within the strips.
class Column {
 public:
  Column(WeightFormat format, const RotatedLayout& layout, size_t output)
      : narrow_(format == WeightFormat::kInt4),
        start_(output / kStripColumns * kStripColumns * layout.column_bytes + output % kStripColumns * 4) {}

  void write(uint8_t* data, size_t input, uint8_t code) const { data[offset(input)] |= code << shift(input); }
  int value(const uint8_t* data, size_t input) const {
    return narrow_ ? kInt4Levels[data[offset(input)] >> shift(input) & 15] : static_cast<int8_t>(data[offset(input)]);
  }

 private:
  size_t offset(size_t input) const { return start_ + (narrow_ ? input / 8 : input / 4) * kStepBytes + input % 4; }
  int shift(size_t input) const { return narrow_ ? static_cast<int>(input & 4) : 0; }

  bool narrow_;
  size_t start_;
};

float largest_bundle_norm(const std::vector<float>& row) {
  double largest = 0;
  for (size_t first = 0; first < row.size(); first += 2 * kBundle) {
    double squares[2] = {};
    for (size_t i = first; i < first + 2 * kBundle; ++i) squares[i / 2 % 2] += double{row[i]} * row[i];
    largest = std::max({largest, squares[0], squares[1]});
  }
  return static_cast<float>(std::sqrt(largest));
}

// Each returns the scale.
float choose_int8_codes(const std::vector<float>& row, std::vector<uint8_t>& codes) {
  float peak = std::max(1e-30F, largest_bundle_norm(row) * 127 / (kLargestBundleNorm - kRoundingNorm));
  for (const float value : row) peak = std::max(peak, std::abs(value));
  std::transform(row.begin(), row.end(), codes.begin(), [=](float value) { return std::lrint(value * (127 / peak)); });
  return peak / 127;
}

float choose_int4_codes(const std::vector<float>& row, std::vector<uint8_t>& codes) {
  const double energy = std::inner_product(row.begin(), row.end(), row.begin(), 1e-60);
  const auto factor = static_cast<float>(2 * kInt4Deviation / std::sqrt(energy / static_cast<double>(row.size())));
  double overlap = 1e-30;
  for (size_t i = 0; i < row.size(); ++i) {
    int code = 0;
    for (int level = 1; level < 16; ++level) {
      code += row[i] * factor > static_cast<float>(kInt4Levels[level - 1] + kInt4Levels[level]) ? 1 : 0;
    }
    codes[i] = code;
    overlap += row[i] * static_cast<float>(kInt4Levels[code]);
  }
  // The scale of least error would shrink every layer's output. This one keeps its size.
  return static_cast<float>(energy / overlap);
}

void encode_rotated(WeightFormat format, const float* weights, int outputs, int inputs, uint8_t* encoded) {
  const RotatedLayout layout(format, outputs, inputs);
  const Kernels& kernels = select_kernels();
  std::memset(encoded, 0, layout.bytes);
  std::vector<float> row(layout.depth);
  std::vector<uint8_t> codes(layout.depth);
  for (size_t output = 0; output < static_cast<size_t>(outputs); ++output) {
    std::copy_n(weights + output * inputs, inputs, row.begin());
    // The padding meets only zeros. Zeros in it would rotate to repeated values, whose rounding errors add up.
    for (size_t i = inputs; i < row.size(); ++i) row[i] = row[i % inputs] * kDither;
    kernels.rotate(row.data(), static_cast<int>(row.size()), false);
    // Weights and inputs are both rotated without normalising, and the scale makes up for the two.
    const float scale =
        (format == WeightFormat::kInt4 ? choose_int4_codes : choose_int8_codes)(row, codes) / kRotationBlock;
    const Column column(format, layout, output);
    int32_t sum = 0;
    for (size_t i = 0; i < codes.size(); ++i) {
      column.write(encoded, i, codes[i]);
      sum += column.value(encoded, i);
    }
    std::memcpy(encoded + layout.scales_offset + output * sizeof scale, &scale, sizeof scale);
    std::memcpy(encoded + layout.sums_offset + output * sizeof sum, &sum, sizeof sum);
  }
}

void decode_rotated(const Matrix& matrix, int first, int count, float* weights) {
  const RotatedLayout layout(matrix.format, matrix.outputs, matrix.inputs);
  const Kernels& kernels = select_kernels();
  const auto* scales = reinterpret_cast<const float*>(matrix.data + layout.scales_offset);
  std::vector<float> row(layout.depth);
  for (int output = first; output < first + count; ++output) {
    const Column column(matrix.format, layout, output);
    for (size_t i = 0; i < row.size(); ++i) row[i] = scales[output] * static_cast<float>(column.value(matrix.data, i));
    kernels.rotate(row.data(), static_cast<int>(row.size()), true);
    weights = std::copy_n(row.begin(), matrix.inputs, weights);
  }
}

}  // namespace

WeightFormat format_named(std::string_view name) {
  for (const FormatInfo& info : kFormats) {
    if (info.name == name) return info.format;
  }
  throw OptionError("there is no weight type '", name, "'");
}

std::optional<size_t> encoded_bytes(WeightFormat format, int outputs, int inputs) {
  if (format == WeightFormat::kInt4 && inputs > kDeepestInt4) return std::nullopt;
  if (format_info(format).is_ours()) return RotatedLayout(format, outputs, inputs).bytes;
  const ggml_type type = format_info(format).storage;
  if (inputs % ggml_blck_size(type) != 0) return std::nullopt;
  return ggml_row_size(type, inputs) * outputs;
}

void encode_matrix(WeightFormat format, const float* weights, int outputs, int inputs, uint8_t* encoded) {
  if (format_info(format).is_ours()) return encode_rotated(format, weights, outputs, inputs, encoded);
  ggml_quantize_chunk(format_info(format).storage, weights, encoded, 0, outputs, inputs, nullptr);
}

void decode_rows(const Matrix& matrix, int first, int count, float* weights) {
  if (format_info(matrix.format).is_ours()) return decode_rotated(matrix, first, count, weights);
  const ggml_type type = format_info(matrix.format).storage;
  const uint8_t* rows = matrix.data + first * ggml_row_size(type, matrix.inputs);
  const int64_t values = static_cast<int64_t>(count) * matrix.inputs;
  if (type == GGML_TYPE_F32) {
    std::memcpy(weights, rows, values * sizeof(float));
  } else {
    ggml_get_type_traits(type)->to_float(rows, weights, values);
  }
}

}  // namespace parakeet
