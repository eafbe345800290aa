#pragma once

#include <ggml-cpp.h>

#include <functional>

#include "base/buffer.h"

namespace parakeet {

// Builds and runs one ggml graph after another on a back end, keeping their memory between runs.
class GraphRunner {
 public:
  explicit GraphRunner(ggml_backend_ptr backend);
  static GraphRunner on_one_cpu_thread();

  ggml_backend_t backend() const { return backend_.get(); }
  // Drops the back end's own state. Buffers belong to the device, and stay.
  void reopen_backend();

  // Drops the last graph. The context has room for `tensors`.
  ggml_context* begin(size_t tensors);
  // Allocates what `output` needs, lets `fill_inputs` write the inputs, and computes.
  void run(ggml_tensor* output, const std::function<void()>& fill_inputs = [] {});

  size_t held_bytes() const;
  void release();

 private:
  ggml_backend_ptr backend_;
  ggml_gallocr_ptr allocator_;
  size_t held_bytes_ = 0;
  size_t capacity_ = 0;
  Buffer descriptions_;
  ggml_context_ptr context_;
};

}  // namespace parakeet
