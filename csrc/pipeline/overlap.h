// Where two decodings cover the same audio, each word must come out once.
#pragma once

#include "pipeline/windows.h"
#include "pipeline/words.h"

namespace parakeet {

// Tells whether two decodings mean the same word. Its text is compared without case and punctuation.
class WordMatcher {
 public:
  // `tolerance` is how far apart they may place it, in samples.
  explicit WordMatcher(int64_t tolerance) : tolerance_(tolerance) {}

  int64_t tolerance() const { return tolerance_; }
  // With `in_part`, the candidate may be a fragment that only touches the word, as at the edge of a gap.
  bool matches(const Word& word, const Word& candidate, bool in_part = false) const;
  // The nearest that matches, or the end.
  Words::const_iterator find(const Word& word, const Words& candidates) const;

  // Those after the match of `last`, or else after its time.
  Words after(const Word& last, Words words) const;
  // Drops what `found` repeats of the words on either side of it, and returns its place among them.
  Words::const_iterator fit_between(const Words& words, Words& found) const;

 private:
  int64_t tolerance_;
};

// Those whose middle is not before the time.
Words words_from(int64_t time, Words words);

// Joins the words of overlapping windows.
class Stitcher {
 public:
  Stitcher(int sample_rate, const OverlapPolicy& policy);

  // Returns the words that are now final. Those that the next window holds too are kept back.
  Words add(const Window& window, Words words);

 private:
  Words join(const Words& later) const;

  WordMatcher matcher_;
  double disagreement_weight_;
  Words held_;
  int64_t cut_ = 0;
  int64_t final_until_ = 0;
};

}  // namespace parakeet
