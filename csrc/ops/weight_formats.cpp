#include "ops/weight_formats.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "base/errors.h"

namespace parakeet {
namespace {

// Where the four values of an output's first step lie. Its later steps follow kStepBytes apart.
size_t column_offset(const Int8Layout& layout, size_t output) {
  return output / kStripColumns * kStripColumns * layout.depth + output % kStripColumns * 4;
}

void encode_int8(const float* weights, int outputs, int inputs, uint8_t* encoded) {
  const Int8Layout layout(outputs, inputs);
  const Kernels& kernels = select_kernels();
  std::memset(encoded, 0, layout.bytes);
  std::vector<float> row(layout.depth);
  std::vector<int8_t> values(layout.depth);
  for (size_t output = 0; output < static_cast<size_t>(outputs); ++output) {
    std::fill(std::copy_n(weights + output * inputs, inputs, row.begin()), row.end(), 0.0F);
    kernels.rotate(row.data(), static_cast<int>(row.size()), false);
    float peak = 1e-30F;
    for (const float value : row) peak = std::max(peak, std::abs(value));
    int32_t sum = 0;
    for (size_t i = 0; i < row.size(); ++i) {
      values[i] = static_cast<int8_t>(std::lrint(row[i] * (127 / peak)));
      sum += values[i];
    }
    uint8_t* column = encoded + column_offset(layout, output);
    for (size_t step = 0; step < layout.depth / 4; ++step) std::memcpy(column + step * kStepBytes, &values[4 * step], 4);
    // Weights and inputs are both rotated without normalising, and the scale makes up for the two.
    const float scale = peak / 127 / kRotationBlock;
    std::memcpy(encoded + layout.scales_offset + output * sizeof scale, &scale, sizeof scale);
    std::memcpy(encoded + layout.sums_offset + output * sizeof sum, &sum, sizeof sum);
  }
}

void decode_int8(const Matrix& matrix, int first, int count, float* weights) {
  const Int8Layout layout(matrix.outputs, matrix.inputs);
  const Kernels& kernels = select_kernels();
  const auto* scales = reinterpret_cast<const float*>(matrix.data + layout.scales_offset);
  std::vector<float> row(layout.depth);
  for (int output = first; output < first + count; ++output) {
    const auto* column = reinterpret_cast<const int8_t*>(matrix.data + column_offset(layout, output));
    for (size_t step = 0; step < layout.depth / 4; ++step) {
      for (int i = 0; i < 4; ++i) row[4 * step + i] = scales[output] * static_cast<float>(column[step * kStepBytes + i]);
    }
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
  if (format == WeightFormat::kInt8) return Int8Layout(outputs, inputs).bytes;
  const ggml_type type = format_info(format).storage;
  if (inputs % ggml_blck_size(type) != 0) return std::nullopt;
  return ggml_row_size(type, inputs) * outputs;
}

void encode_matrix(WeightFormat format, const float* weights, int outputs, int inputs, uint8_t* encoded) {
  if (format == WeightFormat::kInt8) return encode_int8(weights, outputs, inputs, encoded);
  ggml_quantize_chunk(format_info(format).storage, weights, encoded, 0, outputs, inputs, nullptr);
}

void decode_rows(const Matrix& matrix, int first, int count, float* weights) {
  if (matrix.format == WeightFormat::kInt8) return decode_int8(matrix, first, count, weights);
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
