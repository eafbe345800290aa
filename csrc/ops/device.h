// A ggml back end that runs stock ops, and the weights that each network has sent it.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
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

class DeviceWeights;

class Device {
 public:
  // Recursive, because the thread that calls `exit` may be within a pass.
  using Lock = std::unique_lock<std::recursive_timed_mutex>;

  // Null means our fused CPU kernels: "cpu", or "auto" without a GPU. "reference" is ggml's own CPU back end.
  // Even "auto" throws if a driver is installed and fails.
  static std::shared_ptr<Device> open(const std::string& name);

  const std::string& name() const { return name_; }
  // Metal picks its float4 kernels from the width of a row alone, wherever the row starts.
  bool needs_aligned_rows() const { return kind_ == "metal"; }
  // Guards the runner and all weights. A device runs one pass at a time.
  Lock lock();
  GraphRunner& runner() { return runner_.value(); }

 private:
  friend class DeviceWeights;
  struct Constant {
    ggml_context_ptr context;
    ggml_backend_buffer_ptr buffer;
    ggml_tensor* tensor;
  };
  using Constants = std::map<const void*, Constant>;  // By their address on the host.

  Device(std::string name, GraphRunner runner);
  static std::shared_ptr<Device> create(std::string name, GraphRunner runner);
  static void close_at_exit(const std::shared_ptr<Device>& device);
  void close();
  // From before a fork, or closed at exit. Its driver may then not be called, even to free something.
  bool is_abandoned() const;

  std::string name_;
  std::string kind_;
  int64_t process_;
  std::atomic<bool> closed_{false};
  std::recursive_timed_mutex mutex_;
  std::optional<GraphRunner> runner_;
  std::map<const DeviceWeights*, Constants> constants_;
};

// One network's weights on a device, until this is destroyed. They are known by their address on the host, so it must
// not outlive the network. Without a device, the network runs on the CPU.
class DeviceWeights {
 public:
  explicit DeviceWeights(std::shared_ptr<Device> device) : device_(std::move(device)) {}
  ~DeviceWeights();
  DeviceWeights(const DeviceWeights&) = delete;
  DeviceWeights& operator=(const DeviceWeights&) = delete;

  Device* device() const { return device_.get(); }

  // Each is uploaded on first use, under the device's lock. A Linear's matrices become one tensor, and so do its
  // biases.
  ggml_tensor* floats(const float* values, int64_t width, int64_t rows = 1);
  ggml_tensor* matrices(const Linear& linear, ThreadPool& pool);
  ggml_tensor* biases(const Linear& linear);

 private:
  // fill(bytes) writes the values on the host.
  ggml_tensor* constant(const void* key, ggml_type type, int64_t width, int64_t rows,
                        const std::function<void(uint8_t*)>& fill);

  std::shared_ptr<Device> device_;
};

}  // namespace parakeet
