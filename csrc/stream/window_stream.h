#pragma once

#include "pipeline/overlap.h"
#include "stream/rolling_encoder.h"
#include "stream/stream.h"

namespace parakeet {

// For offline models: decodes the last few seconds again and again. A word is final once it lies well behind the edge
// and two decodings agree on it, or at a pause.
class WindowStream final : public Stream {
 public:
  WindowStream(Recogniser& recogniser, const Settings& settings, const StreamPolicy& policy,
               std::optional<int> step_ms);

 private:
  void advance() override;
  void flush() override;
  Words pending() const override { return pending_; }

  void tick();
  void decode(bool is_whole);
  // Those after the last final one. There is one window.
  Words new_words(const std::vector<Window>& windows);
  Words::const_iterator first_unstable(const Words& words) const;
  // Where they first differ from the pending words.
  Words::const_iterator end_of_agreement(const Words& words) const;

  RollingEncoder encoder_;
  WordMatcher matcher_;
  int64_t step_;
  int64_t now_ = 0;
  int64_t start_ = 0;  // Of the window.
  int64_t decoded_at_ = 0;
  int64_t sound_until_ = 0;
  int64_t whole_until_ = 0;  // Nothing is pending from before here.
  std::optional<Word> last_final_;
  Words pending_;
};

}  // namespace parakeet
