// The tuning of segments and subtitles.
#pragma once

namespace parakeet {

struct SegmentPolicy {
  double pause_seconds = 1;     // A pause this long ends a segment, with or without a full stop.
  double longest_seconds = 30;  // Some models write no punctuation.
  double held_seconds = 3;      // Words from this long before a window's end may still come with the next one.
};

struct CuePolicy {
  int line_characters = 42;  // The broadcasters' limits for two lines.
  double longest_seconds = 7;
  // Costs weigh against lines that are uneven by that share of their length.
  double cue_cost = 1;         // Fewer cues are calmer.
  double clause_cost = 0.5;    // Of a break where there is no punctuation.
  double pause_seconds = 0.3;  // A pause this long is as good as punctuation.
};

}  // namespace parakeet
