#pragma once

#include "pipeline/windows.h"

namespace parakeet {

// Encodes a window that keeps growing at its end. A frame changes little once it has heard a few seconds beyond
// itself, so only the later ones are computed again, and they attend to what is kept of the others.
class RollingEncoder {
 public:
  RollingEncoder(const Engine& engine, const Settings& settings) : engine_(engine), settings_(settings) {}

  // What the search takes, for the whole window.
  Frames encode(Call& call, const Window& window);
  // Frees what is kept.
  void reset() {
    cache_ = {};
    kept_ = {};
  }

 private:
  bool can_resume(const Window& window, int frames) const;

  const Engine& engine_;
  const Settings& settings_;
  EncoderCache cache_{};
  Frames kept_;           // The output for the frames in the cache.
  int64_t origin_ = 0;    // Where frame 0 lies.
  int whole_frames_ = 0;  // The window's length when it was last computed whole.
};

}  // namespace parakeet
