#pragma once

#include "pipeline/windows.h"
#include "pipeline/words.h"

namespace parakeet {

struct Hearing {
  struct Other {
    Words words;
    double score;
  };
  Words words;
  double score;
  std::vector<Other> others;  // The beam's other readings, unless a repair has changed the best.
  std::string language;
};

// Turns windows into words. The model sometimes skips whole sentences that it recognises on their own, so wordless
// gaps that hold sound get further tries.
class Listener {
 public:
  Listener(const Engine& engine, Call& call, const Settings& settings, const WindowRules& rules)
      : engine_(engine), call_(call), settings_(settings), rules_(rules) {}

  std::vector<Hearing> hear(const std::vector<Window>& windows, int depth = 0);
  // The same, for windows that are already encoded.
  std::vector<Hearing> hear(const std::vector<Window>& windows, const std::vector<Frames>& encoded, int depth = 0);

 private:
  // Positions are relative to the window.
  struct Gap {
    size_t window;
    int64_t begin;
    int64_t end;
  };

  Words words_of(const Reading& reading, int64_t origin, int64_t start, int64_t end) const;
  std::vector<Gap> suspect_gaps(const std::vector<Window>& windows, const std::vector<Hearing>& hearings) const;
  bool decode_gaps_again(const std::vector<Window>& windows, const std::vector<Frames>& encoded,
                         std::vector<Hearing>& hearings);
  void hear_gaps_alone(const std::vector<Window>& windows, int depth, std::vector<Hearing>& hearings);
  bool is_scrap(const Window& window, const Words& words) const;
  void hear_scraps_framed(const std::vector<Window>& windows, std::vector<Hearing>& hearings);

  const Engine& engine_;
  Call& call_;
  const Settings& settings_;
  const WindowRules& rules_;
};

std::vector<Clip> clips_of(const std::vector<Window>& windows);

}  // namespace parakeet
