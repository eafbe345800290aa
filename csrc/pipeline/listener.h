#pragma once

#include "pipeline/windows.h"
#include "pipeline/words.h"

namespace parakeet {

// Turns windows into words. The model sometimes skips whole sentences that it recognises on their own, so wordless
// gaps that hold sound get further tries.
class Listener {
 public:
  Listener(const Engine& engine, Call& call, Head head, std::optional<int> attention_context, const WindowRules& rules)
      : engine_(engine), call_(call), head_(head), attention_context_(attention_context), rules_(rules) {}

  std::vector<Words> hear(const std::vector<Window>& windows, int depth = 0);

 private:
  // Positions are relative to the window.
  struct Gap {
    size_t window;
    int64_t begin;
    int64_t end;
  };

  std::vector<Gap> suspect_gaps(const std::vector<Window>& windows, const std::vector<Words>& words) const;
  bool decode_gaps_again(const std::vector<Window>& windows, const std::vector<Frames>& encoded,
                         std::vector<Words>& words);
  void hear_gaps_alone(const std::vector<Window>& windows, int depth, std::vector<Words>& words);

  const Engine& engine_;
  Call& call_;
  Head head_;
  std::optional<int> attention_context_;
  const WindowRules& rules_;
};

std::vector<Clip> clips_of(const std::vector<Window>& windows);

}  // namespace parakeet
