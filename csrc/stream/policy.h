// The tuning of live recognition.
#pragma once

namespace parakeet {

struct StreamPolicy {
  double vad_seconds = 3;  // The VAD looks back this far, to find its noise floor.

  // Offline models, over a moving window.
  double tick_seconds = 0.08;             // How often the VAD is asked: once for each encoder frame.
  double step_seconds = 0.72;             // Between decodings, unless `chunk_ms` is given. Less is sooner, and dearer.
  double end_of_utterance_seconds = 0.8;  // Pauses within a sentence are shorter.
  double look_ahead_seconds = 1.2;     // Decoded beyond a word before it is final, since the last words often change.
  double longest_wait_seconds = 2.5;   // After this, a word is final even if it keeps changing.
  double longest_hotword_seconds = 5;  // It must not slide out of the window while it waits.
  double shortest_window_seconds = 4;  // With less, the model may not even know the language.
  double longest_window_seconds = 14;  // Each step attends to all of it.
  double most_context_seconds = 9;     // A window that grew too long is cut back to a pause between these.
  double least_context_seconds = 6;
  double recomputed_seconds = 2.3;    // The encoder's last frames, so that words which become final are fresh.
  double most_growth = 2;             // Then all is computed again: early frames knew little of the voice or level.
  double encoder_cache_seconds = 24;  // More than any window.

  // Cache-aware models. Times are without a token.
  int most_frames_per_pass = 64;      // When it has fallen behind. This bounds the scratch memory.
  int most_held_tokens = 128;         // A word that never ends must come out some time.
  double stuck_seconds = 1;           // Then the fallback decoder takes over, if it has found words.
  double pause_seconds = 1.5;         // Makes the last word final, if it is quiet too.
  double pause_in_noise_seconds = 4;  // Does so even if not.
};

}  // namespace parakeet
