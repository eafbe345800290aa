#pragma once

#include <atomic>
#include <cmath>
#include <memory>

#include "ops/backend.h"
#include "pipeline/settings.h"

namespace parakeet {

// A model, and where it runs. Any number of threads may use it at once, each through its own Inference.
class Recogniser {
 public:
  // The device and threads are as for Backend. A device must first compute a short pass as the CPU does. If it fails,
  // "auto" takes the CPU and leaves a warning, and any other name throws.
  Recogniser(GgufFile file, const std::string& device, int threads);
  Recogniser(const std::string& path, const std::string& device, int threads)
      : Recogniser(GgufFile(path), device, threads) {}
  // Shares a backend, and throws if its device fails that check.
  Recogniser(GgufFile file, std::shared_ptr<Backend> backend);
  Recogniser(const Recogniser&) = delete;
  Recogniser& operator=(const Recogniser&) = delete;

  const Model& model() const { return model_; }
  int sample_rate() const { return model_.front_end.sample_rate(); }
  int64_t to_samples(double seconds) const { return std::llround(seconds * sample_rate()); }
  const std::shared_ptr<Backend>& backend() const { return backend_; }
  const Kernels& kernels() const { return backend_->kernels(); }
  int threads() const { return backend_->threads(); }
  std::string device_name() const { return backend_->device_name(); }
  // How many encoder frames are worth computing in one pass.
  int pass_frames() const { return backend_->pass_frames(); }
  // Why "auto" passed over a GPU. Otherwise it is empty.
  const std::string& warning() const { return warning_; }

 private:
  friend class Inference;

  void attach(std::shared_ptr<Backend> backend);

  Model model_;
  std::shared_ptr<Backend> backend_;
  std::unique_ptr<DeviceWeights> weights_;
  std::string warning_;
};

// One caller's use of a recogniser: it borrows threads and scratch memory for its lifetime.
class Inference {
 public:
  Inference(Recogniser& recogniser, const std::atomic<bool>* cancelled)
      : recogniser_(recogniser), context_(*recogniser.backend_, cancelled) {}

  Cpu& cpu() { return context_.cpu(); }

  std::vector<Frames> features(const std::vector<Clip>& clips);
  // The encoder's output, or with `to_head` what the search takes.
  std::vector<Frames> encode(std::vector<Frames> features, const Settings& settings, bool to_head = true);
  // The same in one pass, for sequences that are not empty.
  std::vector<Frames> encode_pass(const std::vector<Frames>& features, const Settings& settings, bool to_head,
                                  EncoderCache* cache = nullptr);
  std::vector<Hypotheses> decode(const std::vector<FrameSpan>& spans, const Settings& settings);
  std::vector<Hypotheses> decode(const std::vector<Frames>& encoded, const Settings& settings);

 private:
  Recogniser& recogniser_;
  ComputeContext context_;
};

}  // namespace parakeet
