// Where the wall-clock time of a call went.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>

namespace parakeet {

enum class Stage : uint8_t {
  kOther,
  kFeatures,
  kSubsampling,
  kNormsAndQuantising,
  kMatmul,
  kAttention,
  kConvolution,
  kDevice,
  kDecoder,
};
constexpr std::array kStageNames = {"other",  "features",  "subsampling", "norms and quantising",
                                    "matmul", "attention", "convolution", "device",
                                    "decoder"};
using StageSeconds = std::array<double, kStageNames.size()>;

class Profile {
 public:
  // Charges its lifetime to a stage, unless an enclosing scope already charges another.
  class Scope {
   public:
    Scope(Profile& profile, Stage stage) : profile_(profile), outermost_(profile.stage_ == Stage::kOther) {
      if (outermost_) profile_.switch_to(stage);
    }
    ~Scope() {
      if (outermost_) profile_.switch_to(Stage::kOther);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    Profile& profile_;
    bool outermost_;
  };

  void restart() { *this = {}; }

  void add_to(StageSeconds& totals) {
    switch_to(stage_);
    for (size_t stage = 0; stage < totals.size(); ++stage) totals[stage] += seconds_[stage];
  }

 private:
  using Clock = std::chrono::steady_clock;

  void switch_to(Stage stage) {
    const auto now = Clock::now();
    seconds_[static_cast<int>(stage_)] += std::chrono::duration<double>(now - since_).count();
    since_ = now;
    stage_ = stage;
  }

  StageSeconds seconds_{};
  Stage stage_ = Stage::kOther;
  Clock::time_point since_ = Clock::now();
};

}  // namespace parakeet
