#include "ops/cpu.h"

#include <algorithm>

namespace parakeet {
namespace {

constexpr int kFewestRowsToSplit = 24;
constexpr int kFewestRowsToOwn = 96;
constexpr int kTasksPerThread = 4;

// One block of rows of a Linear.
class BlockMatmul {
 public:
  BlockMatmul(const Kernels& kernels, const Linear& linear, uint8_t* prepared, float* output, const float* residual)
      : kernels_(kernels),
        linear_(linear),
        prepared_(prepared),
        output_(output),
        residual_(residual),
        stride_(kernels.prepared_stride(linear.matrices.front())) {}

  int panels() const {
    int count = 0;
    for (const Matrix& matrix : linear_.matrices) count += divide_up(matrix.outputs, kPanelColumns);
    return count;
  }

  void prepare(const float* input, size_t row, float* scratch) const {
    kernels_.prepare_row(linear_.matrices.front(), input + row * linear_.inputs(),
                         linear_.norm.gain ? &linear_.norm : nullptr, prepared_ + row * stride_, scratch);
  }

  void multiply(int panel, size_t first_row, int rows, float* scratch) const {
    const size_t width = linear_.outputs();
    size_t offset = first_row * width;
    const Matrix* matrix = linear_.matrices.data();
    for (; panel * kPanelColumns >= matrix->outputs; ++matrix) {
      panel -= divide_up(matrix->outputs, kPanelColumns);
      offset += matrix->outputs;
    }
    kernels_.multiply_panel({matrix, panel * kPanelColumns, prepared_ + first_row * stride_, rows, linear_.activation,
                             linear_.scale, residual_ ? residual_ + offset : nullptr, output_ + offset, width},
                            scratch);
  }

 private:
  const Kernels& kernels_;
  const Linear& linear_;
  uint8_t* prepared_;
  float* output_;
  const float* residual_;
  size_t stride_;
};

size_t task_floats(const Linear& linear, int rows) {
  return std::max(prepare_scratch_floats(linear.inputs()), matmul_scratch_floats(rows));
}

size_t prepared_bytes(const Kernels& kernels, const Linear& linear, int rows) {
  return kernels.prepared_stride(linear.matrices.front()) * rows;
}

}  // namespace

void Cpu::linear(const Linear& linear, const float* input, int rows, float* output, const float* residual) {
  for_blocks(rows, kRowBlock, [&](size_t first, int count) {
    const size_t offset = first * linear.outputs();
    const BlockMatmul matmul(kernels_, linear, prepared_.reserve<uint8_t>(prepared_bytes(kernels_, linear, count)),
                             output + offset, residual ? residual + offset : nullptr);
    const size_t floats = task_floats(linear, count);
    {
      const Profile::Scope scope(profile_, Stage::kNormsAndQuantising);
      const float* block = input + first * linear.inputs();
      for_rows(count, [&](int row, int thread) { matmul.prepare(block, row, scratch(thread, floats)); });
    }
    const Profile::Scope scope(profile_, Stage::kMatmul);
    // Threads that each have enough rows keep to their own, which are then in their caches. Otherwise they share out
    // the panels, and split rows only if there are too few of those.
    const int panels = matmul.panels();
    const int for_locality = std::min(pool_.size(), count / kFewestRowsToOwn);
    const int for_balance = std::min(kTasksPerThread * pool_.size() / panels, count / kFewestRowsToSplit);
    const int splits = std::max({1, for_locality, for_balance});
    pool_.run(panels * splits, [&](int task, int thread) {
      const int begin = count * (task / panels) / splits;
      const int end = count * (task / panels + 1) / splits;
      matmul.multiply(task % panels, begin, end - begin, scratch(thread, floats));
    });
  });
}

size_t Cpu::serial_linear_floats(const Linear& linear, int rows) const {
  return task_floats(linear, rows) + prepared_bytes(kernels_, linear, rows) / sizeof(float);
}

void Cpu::serial_linear(const Linear& linear, const float* input, int rows, float* output, float* scratch) const {
  auto* prepared = reinterpret_cast<uint8_t*>(scratch + task_floats(linear, rows));
  const BlockMatmul matmul(kernels_, linear, prepared, output, nullptr);
  for (int row = 0; row < rows; ++row) matmul.prepare(input, row, scratch);
  for (int panel = 0; panel < matmul.panels(); ++panel) matmul.multiply(panel, 0, rows, scratch);
}

}  // namespace parakeet
