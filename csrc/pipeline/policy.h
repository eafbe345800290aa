// The tuning of the pipeline. Levels are in dB.
#pragma once

#include "decode/policy.h"

namespace parakeet {

// A frame is 10 ms.
struct VadPolicy {
  float sound_db = 7;           // A band that stands out from its noise floor by this much is sound. Hiss never does.
  int smoothing_frames = 4;     // On either side, so that noise does not flicker over that.
  int floor_block_frames = 25;  // The floor is the lowest level within so many blocks on either side,
  int floor_reach_blocks = 6;   // which is longer than a word lasts.
  float leakage_db = 50;        // This far below the strongest band, a band holds only what leaks from it.
  double level_quantile = 0.9;  // The level is that of the louder frames, so a click does not move it.
  float silence_db = 45;        // This far below that level, one silence is as good as another to cut at.
  int pause_reach_frames = 25;  // A place to cut is judged by the quiet over about a word,
  int dip_reach_frames = 3;     // and by that just around it.
  double pause_weight = 2;      // The first counts this much more, or the closure of a "t" would win.
};

struct WindowPolicy {
  double longest_seconds = 25;           // The model skips sentences in longer audio,
  double shortest_seconds = 12.5;        // and lacks context in shorter. A long pause may come sooner.
  double overlap_seconds = 1.5;          // Decoded beyond a cut that found no pause, since it may be inside a word.
  double short_pause_seconds = 0.12;     // A cut that has this much quiet near it is between words.
  double long_pause_seconds = 2;         // It always ends a window, and is not decoded.
  double margin_seconds = 0.8;           // Of such a pause, kept on either side, since words start and end quietly.
  double shortest_sound_seconds = 0.16;  // A click is shorter, and a word longer.

  // Features are normalised, so the level matters only where the guard in their logarithm buries quiet speech.
  float quietest_db = -30;
  float loudest_db = 0;

  // Given audio that begins or breaks off in mid-speech, the model tends to say nothing at all, or to invent an ending.
  // So such edges are padded with the window's own quietest stretch, played back and forth.
  bool pad_edges = true;
  double abrupt_edge_seconds = 0.1;  // Sound this near an edge was probably cut.
  double quiet_stretch_seconds = 0.08;
  int lead_stretches = 2;
  int tail_stretches = 3;
  double padding_db = -20;  // Below the speech, so that it is not taken for any.
};

// The model sometimes skips sentences that it recognises on their own, so wordless gaps that hold sound are retried.
struct RetryPolicy {
  bool enabled = true;
  int decoder_restarts = 3;           // Each is nearly free, and finds about a sentence.
  int deepest_level = 3;              // Gaps within gaps. Each level runs the encoder again.
  double shortest_gap_seconds = 1.5;  // Shorter ones are ordinary pauses.
  double least_speech_seconds = 0.6;  // Of a gap. A breath or a cough is shorter.
  float speech_db = 12;               // How far that must stand out. Less, where all speech is buried in noise.
  float credible_confidence = 0.4F;   // Noise that is decoded on its own gives a word or two below this.

  // A short window with one doubtful word or none is decoded again, faded in and out of noise. A knock then gives
  // nothing, while speech nearly always gives words.
  double short_window_seconds = 8;
  double least_speech_in_short_window_seconds = 0.25;  // Less is no word.
  double noise_lead_seconds = 1;
  double noise_tail_seconds = 0.3;
};

struct OverlapPolicy {
  double tolerance_seconds = 0.32;  // Two decodings place one word up to four encoder frames apart.
  double disagreement_weight = 8;   // Against the distance from the cut, so that a repeated word pairs with itself.
};

struct PipelinePolicy {
  SearchPolicy search;
  VadPolicy vad;
  WindowPolicy windows;
  RetryPolicy retry;
  OverlapPolicy overlap;
};

}  // namespace parakeet
