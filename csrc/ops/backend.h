// Where networks run. It knows nothing of what they compute.
#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "ops/device.h"

namespace parakeet {

constexpr int kMostThreads = 1024;
// Beyond this many, waiting for each other costs threads more than they add.
constexpr int kMostDefaultThreads = 16;

// A device, kernels, threads and scratch memory, for any number of networks. Any number of threads may use it at once,
// each through its own ComputeContext.
class Backend {
 public:
  // The device is named as for Device::open. Zero threads means as many as this process may use, and one means only
  // the caller's.
  Backend(const std::string& device, int threads);
  ~Backend();
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;

  const Kernels& kernels() const { return kernels_; }
  int threads() const { return threads_; }
  // Null for the CPU. Each network makes its DeviceWeights from it.
  const std::shared_ptr<Device>& device() const { return device_; }
  std::string device_name() const { return device_ ? device_->name() : "cpu"; }
  // How many frames are worth computing in one pass.
  int pass_frames() const;

 private:
  friend class ComputeContext;
  struct Workspace;

  std::unique_ptr<Workspace> take_workspace();
  void keep_workspace(std::unique_ptr<Workspace> workspace);

  const Kernels& kernels_;
  int threads_;
  std::shared_ptr<Device> device_;
  // Without a lock, which a fork could leave held.
  std::array<std::atomic<Workspace*>, 8> idle_{};
};

// One caller's use of a backend: it borrows threads and scratch memory for its lifetime.
class ComputeContext {
 public:
  // Work throws Cancelled while the flag is set. It may be null.
  ComputeContext(Backend& backend, const std::atomic<bool>* cancelled);
  ~ComputeContext();
  ComputeContext(const ComputeContext&) = delete;
  ComputeContext& operator=(const ComputeContext&) = delete;

  Cpu& cpu();
  // For one pass over these sequences, of the network that owns the weights. Destroy them before making the next.
  std::unique_ptr<Ops> make_ops(DeviceWeights& weights, int most_ops, const std::vector<Frames>& sequences);

 private:
  Backend& backend_;
  std::unique_ptr<Backend::Workspace> workspace_;
};

}  // namespace parakeet
