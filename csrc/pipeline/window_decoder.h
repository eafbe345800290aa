#pragma once

#include "pipeline/windows.h"

namespace parakeet {

struct WindowResult {
  struct Other {
    Words words;
    double score;
  };
  Words words;
  double score;
  std::vector<Other> others;  // The beam's other hypotheses, unless a retry has changed the best.
  std::string language;
  Marker last_marker;  // If the decoding ended on one.
};

// Turns windows into words, with the retries that RetryPolicy describes.
class WindowDecoder {
 public:
  WindowDecoder(const Recogniser& recogniser, Inference& inference, const Settings& settings)
      : recogniser_(recogniser), inference_(inference), settings_(settings), policy_(settings.policy.retry) {}

  std::vector<WindowResult> decode(const std::vector<Window>& windows, int level = 0);
  // The same, for windows that are already encoded.
  std::vector<WindowResult> decode(const std::vector<Window>& windows, const std::vector<Frames>& encoded,
                                   int level = 0);

 private:
  // Positions are relative to the window.
  struct Gap {
    size_t window;
    int64_t begin;
    int64_t end;
  };

  Words words_of(const Hypothesis& hypothesis, int64_t origin, int64_t start, int64_t end) const;
  int64_t amount_of_speech(const Window& window, int64_t begin, int64_t end) const;
  bool is_credible(const Words& words) const;
  bool insert_if_credible(Words found, WindowResult& result) const;
  std::vector<Gap> suspect_gaps(const std::vector<Window>& windows, const std::vector<WindowResult>& results) const;
  bool restart_decoder_in_gaps(const std::vector<Window>& windows, const std::vector<Frames>& encoded,
                               std::vector<WindowResult>& results);
  void decode_gaps_alone(const std::vector<Window>& windows, int level, std::vector<WindowResult>& results);
  bool is_short_and_doubtful(const Window& window, const Words& words) const;
  void retry_short_windows(const std::vector<Window>& windows, std::vector<WindowResult>& results);

  const Recogniser& recogniser_;
  Inference& inference_;
  const Settings& settings_;
  const RetryPolicy& policy_;
};

}  // namespace parakeet
