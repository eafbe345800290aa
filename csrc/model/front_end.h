#pragma once

#include <algorithm>
#include <vector>

#include "audio/clip.h"
#include "model/gguf_file.h"
#include "ops/cpu.h"

namespace parakeet {

// NeMo's normalised log-mel features.
class FrontEnd {
 public:
  explicit FrontEnd(const GgufFile& file);
  FrontEnd(const FrontEnd&) = delete;
  FrontEnd& operator=(const FrontEnd&) = delete;

  int sample_rate() const { return sample_rate_; }
  int hop() const { return plan_.hop; }
  int mels() const { return plan_.mels; }
  const MelPlan& plan() const { return plan_; }
  bool normalises() const { return normalise_; }
  // How many frames no later sample can change.
  int64_t frames_within(int64_t samples) const {
    const int reach = std::max(plan_.hop, plan_.fft_size / 2);
    return samples < reach ? 0 : (samples - reach) / plan_.hop + 1;
  }
  // Some frames, not normalised, on one of the pool's threads.
  void compute(Cpu& cpu, int thread, Clip clip, int first, int count, float* output) const {
    cpu.kernels().log_mel(plan_, clip.samples, clip.count, first, count, output,
                          cpu.scratch(thread, mel_scratch_floats(plan_)));
  }

  // One frame for each whole hop of each clip.
  std::vector<Frames> operator()(Cpu& cpu, const std::vector<Clip>& clips) const;

 private:
  int sample_rate_;
  bool normalise_;
  MelPlan plan_{};
  std::vector<float> window_;
  std::vector<float> twiddles_;
  std::vector<int> bit_reversed_;
  std::vector<MelFilter> filters_;
};

}  // namespace parakeet
