#pragma once

#include "transcript/policy.h"
#include "transcript/result.h"

namespace parakeet {

// A sentence, or the speech between two pauses.
struct Segment {
  std::string text;
  double start;
  double end;
  TimedWords words;
};
using Segments = std::vector<Segment>;

// Groups words into segments as they arrive, and gives each as soon as it is certain to be whole.
class Segmenter {
 public:
  explicit Segmenter(const SegmentPolicy& policy = {}) : policy_(policy) {}

  // `done` is how much of the recording the words so far cover.
  Segments add(const TimedWords& words, double done);
  Segments finish();

 private:
  bool is_boundary(const TimedWord& word, const TimedWord& next) const;
  size_t words_before_longest_pause(const TimedWord& next) const;
  Segment take(size_t count);

  SegmentPolicy policy_;
  TimedWords open_;
};

}  // namespace parakeet
