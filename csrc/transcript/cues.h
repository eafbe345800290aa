#pragma once

#include "transcript/segmenter.h"

namespace parakeet {

// One or two lines, shown between two times in milliseconds.
struct Cue {
  int64_t start;
  int64_t end;
  std::string text;  // With a line break between the lines.
};

// Lays segments out as subtitle cues, in order and without overlaps. None spans two segments.
class CueLayout {
 public:
  explicit CueLayout(const CuePolicy& policy = {}) : policy_(policy) {}

  std::vector<Cue> add(const Segment& segment);

 private:
  CuePolicy policy_;
  int64_t free_from_ = 0;
};

}  // namespace parakeet
