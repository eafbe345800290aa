#pragma once

#include <vector>

#include "base/buffer.h"
#include "base/profile.h"
#include "base/thread_pool.h"
#include "ops/ops.h"

namespace parakeet {

// Matmuls go through this many rows at a time, which bounds their scratch memory.
constexpr int kRowBlock = 512;

// Calls body(first, count) on the fewest nearly equal blocks of at most `most` rows.
template <class Body>
void for_blocks(int rows, int most, const Body& body) {
  for (int left = divide_up(rows, most), first = 0; left > 0; --left) {
    const int count = divide_up(rows - first, left);
    body(first, count);
    first += count;
  }
}

// The kernels, threads and scratch memory of one call.
class Cpu {
 public:
  Cpu(const Kernels& kernels, int threads) : kernels_(kernels), pool_(threads), scratch_(threads) {}

  const Kernels& kernels() const { return kernels_; }
  ThreadPool& pool() { return pool_; }
  Profile& profile() { return profile_; }

  // Memory for one task. It does not survive a call of `linear`.
  float* scratch(int thread, size_t floats) { return scratch_[thread].reserve<float>(floats); }

  // Calls body(row, thread) for every row, on all threads.
  template <class Body>
  void for_rows(int rows, const Body& body) {
    pool_.run(divide_up(rows, kRowsPerTask), [&](int task, int thread) {
      for (int row = task * kRowsPerTask; row < rows && row < (task + 1) * kRowsPerTask; ++row) body(row, thread);
    });
  }

  // Rows are contiguous. The residual may be null, or the output itself.
  void linear(const Linear& linear, const float* input, int rows, float* output, const float* residual = nullptr);

  // The same within one task, with scratch memory of the given size.
  size_t serial_linear_floats(const Linear& linear, int rows) const;
  void serial_linear(const Linear& linear, const float* input, int rows, float* output, float* scratch) const;

 private:
  static constexpr int kRowsPerTask = 4;

  const Kernels& kernels_;
  ThreadPool pool_;
  Profile profile_;
  std::vector<Buffer> scratch_;
  Buffer prepared_;
};

}  // namespace parakeet
