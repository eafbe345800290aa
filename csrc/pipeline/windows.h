// Cuts a recording into windows that the model hears one by one, leaving out what holds no sound.
#pragma once

#include <deque>
#include <optional>

#include "pipeline/activity.h"
#include "pipeline/engine.h"

namespace parakeet {

// What benchmarks/long_audio.py varies. Lengths are in seconds.
struct WindowRules {
  double longest = 25;
  double shortest = 12.5;  // Unless a long pause comes sooner.
  double overlap = 1.5;    // Heard beyond a cut that found no pause.
  bool soft_edges = true;
  bool repair = true;
};

// Positions count samples from the start of the recording.
struct Window {
  std::vector<float> samples;  // Empty where there was nothing to hear.
  int64_t lead = 0;            // How many of them come before the recording's own. Some may come after, too.
  int64_t start = 0;
  int64_t length = 0;
  int64_t cut = 0;  // Where the next window's share begins. Samples beyond it are overlap.
  int64_t next_start = 0;
  int64_t final_until = 0;  // In a stream, gaps before here are past repair.
  bool will_grow = false;   // In a stream, it is heard again with more audio.
  Activity activity;
  bool ends_recording = false;
  bool muted = false;  // Heard only so that the next one can be joined to it.

  int64_t end() const { return start + length; }
  Clip clip() const { return {samples.data(), static_cast<int64_t>(samples.size())}; }
};

int64_t to_samples(const Engine& engine, double seconds);

// A copy without digital silence at its ends, at a level that the model hears well, and beginning and ending quietly.
// `known` is the whole clip's activity, if that is at hand.
Window make_window(const Engine& engine, const WindowRules& rules, Clip clip, int64_t start,
                   const Activity* known = nullptr);

// A copy that fades in and out of a steady hiss. The model takes that for a whole utterance, where it may have passed
// over the same sound as a scrap of another.
Window framed_in_hiss(const Engine& engine, const Window& window);

// Its windows depend on the audio alone, not on the blocks in which it arrives.
class WindowPlanner {
 public:
  WindowPlanner(const Engine& engine, const WindowRules& rules) : engine_(engine), rules_(rules) {}

  void feed(Clip block);
  void finish() { finished_ = true; }
  // Nothing while more audio is needed. The last window says that it is.
  std::optional<Window> next();

 private:
  Window advance(Window window, int64_t cut, int64_t overlap);

  const Engine& engine_;
  WindowRules rules_;
  std::vector<float> buffer_;
  int64_t origin_ = 0;
  int64_t overlap_ = 0;  // How much of the buffer lies before the last cut.
  bool finished_ = false;
};

}  // namespace parakeet
