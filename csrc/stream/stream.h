#pragma once

#include <memory>

#include "pipeline/recogniser.h"
#include "pipeline/words.h"
#include "stream/policy.h"

namespace parakeet {

// Times count samples from the start of the stream.
struct Event {
  Marker type;
  int64_t time;
};

struct Update {
  Words words;  // Final.
  std::string pending;
  std::vector<Event> events;
};

// Live recognition. Its words and events depend on the audio alone, not on the blocks in which it arrives.
// One thread at a time may use it, and none after an exception or `finish`.
class Stream {
 public:
  // `chunk_ms` is how much audio each step takes. Without it, the model's usual amount. The settings and the policy
  // must outlive the stream.
  static std::unique_ptr<Stream> open(Recogniser& recogniser, const Settings& settings, const StreamPolicy& policy,
                                      std::optional<int> chunk_ms);
  virtual ~Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  Update accept(Clip block);
  Update finish();

  int64_t position() const { return origin_ + static_cast<int64_t>(samples_.size()); }
  // The one that was asked for, or else the last that the model named.
  const std::string& language() const { return language_; }

 protected:
  Stream(Recogniser& recogniser, const Settings& settings, const StreamPolicy& policy);

  // Each deals with the audio up to `position`.
  virtual void advance() = 0;
  virtual void flush() = 0;
  virtual Words pending() const = 0;

  int64_t samples(double seconds) const { return recogniser_.to_samples(seconds); }
  Clip audio(int64_t begin, int64_t end) const { return {samples_.data() + (begin - origin_), end - begin}; }
  int64_t first_kept() const { return origin_; }
  // Frees audio from before both `needed` and what `last_sound` will look at after `judged`.
  void forget(int64_t needed, int64_t judged);
  // The end of the last sound in the moments before `now`, or 0.
  int64_t last_sound(int64_t now) const;

  void commit(Words words);
  void signal(Marker type, int64_t time);
  // Signals the end of an utterance, if words have come since the last event.
  void end_utterance();
  void note_language(const std::string& detected);
  int64_t committed_until() const { return committed_until_; }

  Recogniser& recogniser_;
  const Settings& settings_;
  const StreamPolicy& policy_;

 private:
  Update take_update();

  std::vector<float> samples_;
  int64_t origin_ = 0;
  Update update_;
  int64_t committed_until_ = 0;
  bool in_utterance_ = false;
  std::string language_;
};

}  // namespace parakeet
