#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "decode/greedy.h"
#include "model/model.h"
#include "ops/device.h"
#include "ops/fused_ops.h"

namespace parakeet {

constexpr int kMostThreads = 1024;

enum class Head : uint8_t { kNone, kTransducer, kCtc };

// A model, and where it runs. Any number of threads may use it at once, each through its own Call.
class Engine {
 public:
  // Zero threads means as many as this process may use.
  Engine(const std::string& path, const std::string& device, int threads);
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  const Model& model() const { return model_; }
  const Kernels& kernels() const { return kernels_; }
  int threads() const { return threads_; }
  std::string device_name() const { return device_ ? device_->name() : "cpu"; }
  // Some of "tdt", "rnnt" and "ctc", best first.
  std::vector<std::string> head_names() const;
  // "" is the best.
  Head head_named(const std::string& name) const;
  // How many encoder frames are worth computing in one pass.
  int pass_frames() const;

 private:
  friend class Call;
  struct Workspace;

  std::unique_ptr<Workspace> take_workspace();
  void keep_workspace(std::unique_ptr<Workspace> workspace);
  void drop_workspaces();

  Model model_;
  const Kernels& kernels_;
  int threads_;
  std::unique_ptr<Device> device_;
  // Without a lock, which a fork could leave held.
  std::array<std::atomic<Workspace*>, 8> idle_{};
};

// One caller's use of an engine: it borrows threads and scratch memory for its lifetime.
class Call {
 public:
  Call(Engine& engine, const std::atomic<bool>* cancelled);
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  Profile& profile();

  std::vector<Frames> features(const std::vector<Clip>& clips);
  // The encoder's output, through the head's first layer. Without `context`, attention is global where NeMo's is.
  std::vector<Frames> encode(std::vector<Frames> features, Head head, std::optional<int> context);
  std::vector<Emissions> decode(const std::vector<Frames>& encoded, Head head);

 private:
  std::vector<Frames> encode_pass(const std::vector<Frames>& features, Head head, Band band);

  Engine& engine_;
  std::unique_ptr<Engine::Workspace> workspace_;
};

}  // namespace parakeet
