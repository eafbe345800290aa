// Cuts a recording into windows that are decoded one by one, leaving out what holds no sound.
#pragma once

#include <optional>

#include "pipeline/energy_vad.h"
#include "pipeline/recogniser.h"
#include "pipeline/words.h"

namespace parakeet {

// Positions count samples from the start of the recording.
struct Window {
  std::vector<float> samples;  // Empty where there was no sound.
  int64_t lead = 0;            // How many of them come before the recording's own. Some may come after, too.
  int64_t start = 0;
  int64_t length = 0;
  int64_t cut = 0;  // Where the next window's share begins. Samples beyond it are overlap.
  int64_t next_start = 0;
  int64_t final_until = 0;  // In a stream, gaps before here are past retrying.
  bool will_grow = false;   // In a stream, it is decoded again with more audio.
  EnergyVad vad;
  bool ends_recording = false;
  bool muted = false;  // Decoded only so that the next one can be joined to it.

  int64_t end() const { return start + length; }
  Clip clip() const { return {samples.data(), static_cast<int64_t>(samples.size())}; }
};

// The model's durations run on into pauses.
void keep_on_sound(const Window& window, Word& word);

std::vector<Clip> clips_of(const std::vector<Window>& windows);

// A copy without digital silence at its ends, at a level that suits the model, and beginning and ending quietly.
// `known` is the whole clip's VAD, if that is at hand.
Window make_window(const Recogniser& recogniser, const PipelinePolicy& policy, Clip clip, int64_t start,
                   const EnergyVad* known = nullptr);

// A copy that fades in and out of steady noise. The model takes that for a whole utterance, where it may have passed
// over the same sound as a fragment of another.
Window padded_with_noise(const Recogniser& recogniser, const PipelinePolicy& policy, const Window& window);

// Its windows depend on the audio alone, not on the blocks in which it arrives.
class WindowPlanner {
 public:
  WindowPlanner(const Recogniser& recogniser, const PipelinePolicy& policy)
      : recogniser_(recogniser), policy_(policy) {}

  void feed(Clip block);
  void finish() { finished_ = true; }
  // Nothing while more audio is needed. The last window says that it is.
  std::optional<Window> next();

 private:
  Window advance(Window window, int64_t cut, int64_t overlap);

  const Recogniser& recogniser_;
  const PipelinePolicy& policy_;
  std::vector<float> buffer_;
  int64_t origin_ = 0;
  int64_t overlap_ = 0;  // How much of the buffer lies before the last cut.
  bool finished_ = false;
};

}  // namespace parakeet
