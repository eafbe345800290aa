// Turning float matrices into each stored format, and back.
#pragma once

#include <ggml.h>

#include <array>
#include <optional>
#include <string_view>

#include "kernels/kernels.h"

namespace parakeet {

struct FormatInfo {
  WeightFormat format;
  const char* name;
  ggml_type storage;  // GGML_TYPE_I8 marks our own formats: plain bytes, in a tensor whose name ends in ".<name>".

  bool is_ours() const { return storage == GGML_TYPE_I8; }
};

constexpr std::array<FormatInfo, 10> kFormats = {{
    {WeightFormat::kF32, "f32", GGML_TYPE_F32},
    {WeightFormat::kF16, "f16", GGML_TYPE_F16},
    {WeightFormat::kQ8_0, "q8_0", GGML_TYPE_Q8_0},
    {WeightFormat::kQ5_0, "q5_0", GGML_TYPE_Q5_0},
    {WeightFormat::kQ4_0, "q4_0", GGML_TYPE_Q4_0},
    {WeightFormat::kQ6_K, "q6_k", GGML_TYPE_Q6_K},
    {WeightFormat::kQ5_K, "q5_k", GGML_TYPE_Q5_K},
    {WeightFormat::kQ4_K, "q4_k", GGML_TYPE_Q4_K},
    {WeightFormat::kInt8, "int8", GGML_TYPE_I8},
    {WeightFormat::kInt4, "int4", GGML_TYPE_I8},
}};

inline const FormatInfo& format_info(WeightFormat format) { return kFormats[static_cast<int>(format)]; }
WeightFormat format_named(std::string_view name);

// Nothing if the format's blocks do not divide the rows.
std::optional<size_t> encoded_bytes(WeightFormat format, int outputs, int inputs);

void encode_matrix(WeightFormat format, const float* weights, int outputs, int inputs, uint8_t* encoded);

// Writes the `inputs` weights of each of `count` outputs.
void decode_rows(const Matrix& matrix, int first, int count, float* weights);

}  // namespace parakeet
