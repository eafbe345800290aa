#include "ops/backend.h"

#include <algorithm>

#include "base/errors.h"
#include "base/platform.h"
#include "ops/fused_ops.h"
#include "ops/stock_ops.h"

namespace parakeet {
namespace {

constexpr int kDevicePassFrames = 8192;
// What ordinary windows need stays allocated between calls. What a long single pass needed does not.
constexpr size_t kMostIdleBytes = size_t{32} << 20;

int checked_threads(int threads) {
  if (threads < 0 || threads > kMostThreads) throw OptionError("threads is ", threads, ", outside 1 to ", kMostThreads);
  return threads == 0 ? std::min(usable_processors(), kMostDefaultThreads) : threads;
}

}  // namespace

struct Backend::Workspace {
  Workspace(const Kernels& kernels, int threads) : cpu(kernels, threads) {}

  // The threads of a workspace from before a fork are gone, so it can be neither used nor destroyed.
  static std::unique_ptr<Workspace> adopt(Workspace* idle) {
    return std::unique_ptr<Workspace>(idle && idle->process == process_id() ? idle : nullptr);
  }

  Cpu cpu;
  FusedMemory memory;
  int64_t process = process_id();
};

Backend::Backend(const std::string& device, int threads)
    : kernels_(select_kernels()), threads_(checked_threads(threads)), device_(Device::open(device)) {}

Backend::~Backend() {
  for (auto& slot : idle_) Workspace::adopt(slot.exchange(nullptr));
}

int Backend::pass_frames() const { return device_ ? kDevicePassFrames : kRowBlock; }

std::unique_ptr<Backend::Workspace> Backend::take_workspace() {
  for (auto& slot : idle_) {
    if (auto workspace = Workspace::adopt(slot.exchange(nullptr))) return workspace;
  }
  return std::make_unique<Workspace>(kernels_, threads_);
}

void Backend::keep_workspace(std::unique_ptr<Workspace> workspace) {
  if (workspace->memory.runner.held_bytes() > kMostIdleBytes) return;
  Workspace* kept = workspace.release();
  for (auto& slot : idle_) {
    if (Workspace* empty = nullptr; slot.compare_exchange_strong(empty, kept)) return;
  }
  workspace.reset(kept);
}

ComputeContext::ComputeContext(Backend& backend, const std::atomic<bool>* cancelled)
    : backend_(backend), workspace_(backend.take_workspace()) {
  cpu().pool().watch(cancelled);
  cpu().profile().restart();
}

ComputeContext::~ComputeContext() { backend_.keep_workspace(std::move(workspace_)); }

Cpu& ComputeContext::cpu() { return workspace_->cpu; }

std::unique_ptr<Ops> ComputeContext::make_ops(DeviceWeights& weights, int most_ops,
                                              const std::vector<Frames>& sequences) {
  return weights.device() ? make_stock_ops(cpu(), weights, most_ops, sequences)
                          : make_fused_ops(cpu(), workspace_->memory, most_ops);
}

}  // namespace parakeet
