// A ggml back end that runs stock ops, with the weights that it has been sent.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "ops/cpu.h"
#include "ops/graph_runner.h"

namespace parakeet {

struct DeviceInfo {
  std::string name;
  std::string description;
};

// The GPUs that this build can use on this machine.
std::vector<DeviceInfo> list_gpus();

class Device {
 public:
  // Null means our fused CPU kernels: "cpu", or "auto" without a GPU. "reference" is ggml's own CPU back end.
  static std::unique_ptr<Device> open(const std::string& name);
  Device(std::string name, GraphRunner runner);

  const std::string& name() const { return name_; }
  // From before a fork. It can then be neither used nor destroyed.
  bool is_inherited() const;
  // Guards everything below. A device runs one pass at a time.
  std::unique_lock<std::mutex> lock();
  GraphRunner& runner() { return runner_; }

  // Each is uploaded on first use. A Linear's matrices become one tensor, and so do its biases.
  ggml_tensor* floats(const float* values, int64_t width, int64_t rows = 1);
  ggml_tensor* weights(const Linear& linear, ThreadPool& pool);
  ggml_tensor* biases(const Linear& linear);

 private:
  struct Constant {
    ggml_context_ptr context;
    ggml_backend_buffer_ptr buffer;
    ggml_tensor* tensor;
  };

  // fill(bytes) writes the values on the host.
  ggml_tensor* constant(const void* key, ggml_type type, int64_t width, int64_t rows,
                        const std::function<void(uint8_t*)>& fill);

  std::string name_;
  int64_t process_;
  std::mutex mutex_;
  GraphRunner runner_;
  std::map<const void*, Constant> constants_;
};

}  // namespace parakeet
