// The tuning of the search. Scores are in nats.
#pragma once

namespace parakeet {

struct SearchPolicy {
  float token_margin = 16;                // Tokens further behind the best than this never win, so they are not tried.
  float duration_margin = 3;              // The same for TDT's durations, each of which costs a path.
  int paths_per_text = 3;                 // More alignments of one text would crowd out other texts.
  int longest_disagreement_tokens = 512;  // An older one would make every step copy more and more.

  // A speculative path is kept only because it may complete a hotword.
  float speculative_margin = 3;  // How far it may be behind, beyond its prefix bonus.
  int speculative_tokens = 24;   // Tried at each step. A rare name's first piece may rank this low.
  int speculative_paths = 6;     // Each costs a row of the joint network.
  // A token that leads by this much, about 98 to 2, was clearly said. No hotword of weight 1 overrules it.
  float clear_margin = 4;
  double longest_pause_in_phrase_seconds = 1.2;  // A stream waits for open matches, so they must end.
};

struct HotwordPolicy {
  // A phrase wins where it is at most this much less likely than what the model prefers.
  float bonus_per_character = 1;  // Short phrases are easily misheard.
  float largest_bonus = 10;
};

}  // namespace parakeet
