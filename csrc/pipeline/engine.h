#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "ops/device.h"
#include "ops/fused_ops.h"
#include "pipeline/settings.h"

namespace parakeet {

constexpr int kMostThreads = 1024;
// Beyond this many, waiting for each other costs threads more than they add.
constexpr int kMostDefaultThreads = 16;
constexpr float kLargestSample = 1e12F;  // Its power still fits a float.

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

// Throws AudioError for a sample that is not a number, or absurd. The block starts at `position`.
void check_samples(const Engine& engine, Clip block, int64_t position);

// One caller's use of an engine: it borrows threads and scratch memory for its lifetime.
class Call {
 public:
  Call(Engine& engine, const std::atomic<bool>* cancelled);
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  Cpu& cpu();

  std::vector<Frames> features(const std::vector<Clip>& clips);
  // The encoder's output, or with `to_head` what the search takes.
  std::vector<Frames> encode(std::vector<Frames> features, const Settings& settings, bool to_head = true);
  // The same in one pass, for sequences that are not empty.
  std::vector<Frames> encode_pass(const std::vector<Frames>& features, const Settings& settings, bool to_head,
                                  EncoderCache* cache = nullptr);
  std::vector<Readings> decode(const std::vector<FrameSpan>& spans, const Settings& settings);
  std::vector<Readings> decode(const std::vector<Frames>& encoded, const Settings& settings);

 private:
  Engine& engine_;
  std::unique_ptr<Engine::Workspace> workspace_;
};

}  // namespace parakeet
