// Cuts a recording into windows that the model hears one by one, leaving out what holds no sound.
#pragma once

#include <deque>
#include <optional>

#include "pipeline/activity.h"
#include "pipeline/engine.h"

namespace parakeet {

// In seconds. benchmarks/long_audio.py compares other values.
struct WindowRules {
  double longest = 25;
  double shortest = 12.5;  // Unless a long pause comes sooner.
  double long_pause = 2;
  double margin = 0.8;   // Of silence, kept around sound.
  double context = 1;  // Heard beyond a cut that is not in a long pause.
  double shortest_repair = 1.5;  // Wordless gaps of this length are heard again if they hold sound. 0 turns that off.
  double repair_sound = 0.6;
  double repair_decibels = 12;
  double repair_margin = 0;
  double repair_confidence = 0.5;
  double quiet_level = -30;
};

// Positions count samples from the start of the recording.
struct Window {
  std::vector<float> samples;  // Empty where there was nothing to hear.
  int64_t start = 0;
  int64_t cut = 0;  // Where the next window's share begins. Samples beyond it are context.
  Activity activity;
  bool ends_recording = false;
  bool muted = false;  // Heard only so that the next one can be joined to it.

  int64_t length() const { return static_cast<int64_t>(samples.size()); }
  int64_t end() const { return start + length(); }
  Clip clip() const { return {samples.data(), length()}; }
};

int64_t to_samples(const Engine& engine, double seconds);

// A copy without digital silence at its ends, at a level that the model hears well.
Window make_window(const Engine& engine, const WindowRules& rules, Clip clip, int64_t start);

// Its windows depend on the audio alone, not on the blocks in which it arrives.
class WindowPlanner {
 public:
  WindowPlanner(const Engine& engine, const WindowRules& rules) : engine_(engine), rules_(rules) {}

  void feed(Clip block);
  void finish() { finished_ = true; }
  // Nothing while more audio is needed. The last window says that it is.
  std::optional<Window> next();

 private:
  Window advance(Window window, int64_t cut, int64_t context);

  const Engine& engine_;
  WindowRules rules_;
  std::vector<float> buffer_;
  int64_t origin_ = 0;
  int64_t context_ = 0;  // How much of the buffer lies before the last cut.
  bool finished_ = false;
};

}  // namespace parakeet
