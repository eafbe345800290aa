// Every kernel set's matmul in every weight format, against sums in double precision.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <random>

#include "ops/cpu.h"
#include "ops/weight_formats.h"

namespace parakeet {
namespace {

struct Shape {
  int rows;
  int outputs;
  int inputs;
};

enum class Values : uint8_t { kRandom, kExtreme, kAligned };

// Extreme values all become 127 or -127, in long runs of one sign, which saturates any 16-bit sum that can.
// Aligned ones are large and need no rounding. Each row of inputs is a row of weights, which makes the largest sums.
std::vector<float> make_rows(Values values, WeightFormat format, int rows, int width, std::mt19937& random) {
  std::vector<float> data(static_cast<size_t>(rows) * width);
  std::normal_distribution<float> normal;
  for (size_t i = 0; i < data.size(); ++i) {
    const float sign = (i / width + i % width / 256) % 3 == 0 ? -1 : 1;
    data[i] = values == Values::kExtreme ? sign : normal(random);
    if (values == Values::kAligned)
      data[i] = i % width == 0 ? 127 : std::clamp(std::round(48 * data[i]), -127.0F, 127.0F);
  }
  if (values != Values::kRandom && input_format(format) == InputFormat::kRotated) {
    supported_kernels().back()->rotate(data.data(), static_cast<int>(data.size()), true);
  }
  return data;
}

double relative_error(const Kernels& kernels, WeightFormat format, Shape shape, Values values) {
  std::mt19937 random(shape.rows);
  std::vector<float> weights = make_rows(values, format, shape.outputs, shape.inputs, random);
  const std::vector<float> inputs =
      values == Values::kAligned ? weights : make_rows(values, format, shape.rows, shape.inputs, random);
  const std::vector<float> bias = make_rows(Values::kRandom, format, 1, shape.outputs, random);
  const std::vector<float> residual = make_rows(Values::kRandom, format, shape.rows, shape.outputs, random);
  std::vector<uint8_t> encoded(encoded_bytes(format, shape.outputs, shape.inputs).value_or(0));
  encode_matrix(format, weights.data(), shape.outputs, shape.inputs, encoded.data());
  const Matrix matrix{format, shape.outputs, shape.inputs, encoded.data(), bias.data()};
  decode_rows(matrix, 0, shape.outputs, weights.data());

  std::vector<float> outputs = residual;
  Cpu(kernels, 2)
      .linear({{matrix}, {}, Activation::kSilu, 0.5F}, inputs.data(), shape.rows, outputs.data(), outputs.data());

  double error = 0;
  double size = 0;
  for (size_t at = 0; at < outputs.size(); ++at) {
    const size_t row = at / shape.outputs;
    const size_t output = at % shape.outputs;
    double sum = bias[output];
    for (int i = 0; i < shape.inputs; ++i)
      sum += double{weights[output * shape.inputs + i]} * inputs[row * shape.inputs + i];
    const double expected = residual[at] + 0.5 * sum / (1 + std::exp(-sum));
    error += std::pow(outputs[at] - expected, 2);
    size += expected * expected;
  }
  return std::sqrt(error / size);
}

// A damaged model's NaN becomes its lowest byte, which no scale makes smaller. Earlier rows must leave no trace.
bool survives_nan(const Kernels& kernels) {
  constexpr uint32_t kLargeNan = 0x7FC0007F;
  std::vector<float> values(256, 1);
  std::vector<uint8_t> encoded(encoded_bytes(WeightFormat::kInt8, 1, 256).value_or(0));
  encode_matrix(WeightFormat::kInt8, values.data(), 1, 256, encoded.data());
  const Matrix matrix{WeightFormat::kInt8, 1, 256, encoded.data()};
  std::memcpy(values.data(), &kLargeNan, sizeof kLargeNan);
  std::vector<float> scratch(matmul_scratch_floats(1));
  const auto output_after = [&](uint8_t leftover) {
    std::vector<uint8_t> prepared(kernels.prepared_stride(matrix), leftover);
    kernels.prepare_row(matrix, values.data(), nullptr, prepared.data(), scratch.data());
    float output = 0;
    kernels.multiply_panel({&matrix, 0, prepared.data(), 1, Activation::kNone, 1, nullptr, &output, 1}, scratch.data());
    return output;
  };
  const float clean = output_after(0);
  return std::isnan(clean) ? std::isnan(output_after(0x7F)) : clean == output_after(0x7F);
}

int count_failures(const Kernels& kernels, const FormatInfo& info) {
  int failures = 0;
  const auto check = [&](Shape shape, Values values, double limit) {
    if (!encoded_bytes(info.format, shape.outputs, shape.inputs)) return;
    const double error = relative_error(kernels, info.format, shape, values);
    if (error < limit) return;
    ++failures;
    std::printf("FAILED %s %s %d x %d x %d: error %g\n", kernels.name, info.name, shape.rows, shape.outputs,
                shape.inputs, error);
  };
  const double limit = input_format(info.format) == InputFormat::kFloat ? 1e-5 : 0.012;
  for (int rows = 1; rows <= 13; ++rows) check({rows, 70, 256}, Values::kRandom, limit);
  for (const Shape shape : {Shape{50, 129, 1280}, Shape{7, 17, 37}, Shape{9, 64, 96}, Shape{530, 3, 256}}) {
    check(shape, Values::kRandom, limit);
  }
  check({7, 20, 4096}, Values::kExtreme, 1e-4);
  if (info.is_ours()) check({64, 64, 1024}, Values::kAligned, 1e-5);
  return failures;
}

}  // namespace
}  // namespace parakeet

int main() {  // NOLINT(bugprone-exception-escape): an exception is a failure too.
  int failures = 0;
  for (const parakeet::Kernels* kernels : parakeet::supported_kernels()) {
    const int before = failures;
    failures += parakeet::survives_nan(*kernels) ? 0 : 1;
    for (const parakeet::FormatInfo& info : parakeet::kFormats) failures += parakeet::count_failures(*kernels, info);
    std::printf("%s: %s\n", kernels->name, failures == before ? "passed" : "FAILED");
  }
  return failures == 0 ? 0 : 1;
}
