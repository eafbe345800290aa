// The tuning of the mix of channels.
#pragma once

namespace parakeet {

struct MixPolicy {
  double period_seconds = 0.04;        // Each is judged before it is mixed, so live audio waits this long.
  double memory_seconds = 2;           // Evidence fades over this time, so the mix follows a change of wiring.
  double opposite_correlation = -0.5;  // Below this, a channel would cancel more than it adds.
  int stride_frames = 7;               // Judging every frame would tell no more.
};

}  // namespace parakeet
