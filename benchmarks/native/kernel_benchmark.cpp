// One core's matrix kernel against the peak of its instructions, on weights that come from memory as they do in use.
// Usage: kernel_benchmark [TYPE ...]
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <random>

#include "ops/cpu.h"
#include "ops/weight_formats.h"
#include "peak.h"

namespace parakeet {
namespace {

constexpr int kInputs = 1024;
constexpr int kOutputs = 4096;
constexpr size_t kWeightBytes = size_t{256} << 20;  // Far more than any cache.

// `work` returns its count of multiply-adds.
template <class Work>
double billions_per_second(const Work& work) {
  std::vector<double> rates;
  for (int run = 0; run < 5; ++run) {
    const auto start = std::chrono::steady_clock::now();
    const double macs = work();
    rates.push_back(macs / std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(rates.begin(), rates.end());
  return rates[rates.size() / 2];
}

double peak_of(const Kernels& kernels, WeightFormat format) {
  for (const Peak* peak = first_peak; peak; peak = peak->next) {
    if (std::strcmp(peak->name, kernels.name) != 0) continue;
    return billions_per_second(input_format(format) == InputFormat::kFloat ? peak->float_macs : peak->int8_macs);
  }
  return 0;
}

void report(const FormatInfo& info) {
  std::vector<float> values(size_t{kInputs} * kOutputs);
  std::generate(
      values.begin(), values.end(),
      [random = std::mt19937(), normal = std::normal_distribution<float>()]() mutable { return normal(random); });
  const size_t bytes = encoded_bytes(info.format, kOutputs, kInputs).value_or(1);
  const size_t copies = kWeightBytes / bytes;
  Buffer weights;
  encode_matrix(info.format, values.data(), kOutputs, kInputs, weights.reserve<uint8_t>(kWeightBytes));
  for (size_t copy = 1; copy < copies; ++copy)
    std::memcpy(weights.data<uint8_t>() + copy * bytes, weights.data<uint8_t>(), bytes);

  for (const Kernels* kernels : supported_kernels()) {
    Cpu cpu(*kernels, 1);
    const double peak = peak_of(*kernels, info.format);
    std::printf("| %s | %s | %.0f |", info.name, kernels->name, peak);
    size_t next = 0;
    for (const int rows : {12, 48, 96, 320}) {
      Frames output(rows, kOutputs);
      const double rate = billions_per_second([&] {
        const int repeats = 1 + 2000 / rows;
        for (int repeat = 0; repeat < repeats; ++repeat) {
          const Matrix matrix{info.format, kOutputs, kInputs, weights.data<uint8_t>() + next++ % copies * bytes};
          cpu.linear({{matrix}}, values.data(), rows, output.row(0));
        }
        return 1.0 * repeats * rows * kInputs * kOutputs;
      });
      std::printf(peak > 0 ? " %.0f (%.0f%%) |" : " %.0f |", rate, 100 * rate / peak);
    }
    std::printf("\n");
  }
}

}  // namespace
}  // namespace parakeet

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape): a bad name may end it.
  std::vector<std::string_view> names(arguments + 1, arguments + count);
  if (names.empty()) names = {"int8", "int4", "q8_0", "q4_k", "f16", "f32"};
  std::printf("| Type | Kernels | Peak GMAC/s | 12 frames | 48 | 96 | 320 |\n|---|---|---|---|---|---|---|\n");
  for (const std::string_view name : names) parakeet::report(parakeet::format_info(parakeet::format_named(name)));
}
