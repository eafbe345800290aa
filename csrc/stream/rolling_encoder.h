#pragma once

#include "pipeline/windows.h"
#include "stream/policy.h"

namespace parakeet {

// Encodes a window that keeps growing at its end. A frame changes little once it has seen a few seconds beyond
// itself, so only the later ones are computed again, and they attend to what is kept of the others.
class RollingEncoder {
 public:
  RollingEncoder(const Recogniser& recogniser, const Settings& settings, const StreamPolicy& policy)
      : recogniser_(recogniser), settings_(settings), policy_(policy) {}

  // What the search takes, for the whole window.
  Frames encode(Inference& inference, const Window& window);
  // Frees what is kept.
  void reset() {
    cache_ = {};
    kept_ = {};
  }

 private:
  bool can_resume(const Window& window, int frames) const;

  const Recogniser& recogniser_;
  const Settings& settings_;
  const StreamPolicy& policy_;
  EncoderCache cache_{};
  Frames kept_;           // The output for the frames in the cache.
  int64_t origin_ = 0;    // Where frame 0 lies.
  int whole_frames_ = 0;  // The window's length when it was last computed whole.
};

}  // namespace parakeet
