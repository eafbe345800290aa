#pragma once

#include "pipeline/windows.h"
#include "pipeline/words.h"

namespace parakeet {

void keep_on_sound(const Window& window, Word& word);

// Joins the words of overlapping windows, so that each comes out once, and keeps their times on the sound.
class Stitcher {
 public:
  // `tolerance` is how far apart two windows may place the same word.
  explicit Stitcher(int64_t tolerance) : tolerance_(tolerance) {}

  // Returns the words that are now final. Those that the next window will hear too are held back.
  Words add(const Window& window, Words words);

 private:
  Words join(const Words& later) const;

  int64_t tolerance_;
  Words held_;
  int64_t cut_ = 0;
  int64_t final_until_ = 0;
};

}  // namespace parakeet
