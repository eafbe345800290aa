#pragma once

#include <vector>

#include "model/front_end.h"
#include "pipeline/policy.h"

namespace parakeet {

// Where a clip has sounds that may be speech. A frame counts if some frequency band stands out from its own quietest
// moment nearby, so the level does not matter, and hiss, hum and tones do not count. Positions are in samples.
class EnergyVad {
 public:
  EnergyVad() = default;
  EnergyVad(const FrontEnd& front_end, const Kernels& kernels, Clip clip, const VadPolicy& policy);

  // The start of the first sound in a range, or the range's end. And the end of the last, or the range's start.
  int64_t first_sound(int64_t begin, int64_t end) const;
  int64_t last_sound(int64_t begin, int64_t end) const;
  // The start of the first pause of that length after a sound, or the clip's end.
  int64_t first_pause(int64_t length) const;
  // How much of a range stands out by `decibels`.
  int64_t amount(int64_t begin, int64_t end, float decibels) const;
  // The range's best place to cut: by the width and depth of the quiet there, or by its depth alone.
  int64_t quietest(int64_t begin, int64_t end, bool prefers_pauses = true) const;
  // The level of the louder sounds in dB below full scale. A click does not move it.
  float level() const { return level_; }
  // How far those stand out, in dB.
  float contrast() const;

 private:
  int frame(int64_t sample) const;
  bool sounds(int frame) const { return prominence_[frame] >= policy_.sound_db; }

  VadPolicy policy_;
  int hop_ = 1;
  int64_t length_ = 0;
  float level_ = 0;
  std::vector<float> prominence_;  // Of the band that stands out most, in dB.
  std::vector<float> loudness_;    // The mean over the bands, in dB.
};

}  // namespace parakeet
