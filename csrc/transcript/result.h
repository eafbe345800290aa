// What a session gives. Times are seconds from the start of the recording.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "pipeline/words.h"

namespace parakeet {

struct TimedWord {
  std::string text;
  double start;
  double end;
  double confidence;
};
using TimedWords = std::vector<TimedWord>;

struct TimedToken {
  std::string text;
  double start;
  double end;
  double confidence;
  int id;
};

struct Alternative {
  std::string text;
  double score;
};

struct TimedEvent {
  std::string type;  // "eou" for the end of an utterance, or "eob" for that of a backchannel.
  double time;
};

// What one window, or the latest audio of a stream, adds to its recording.
struct Result {
  std::string text;
  TimedWords words;  // Final.
  std::vector<TimedToken> tokens;
  double done = 0;  // How much of the recording is dealt with.
  bool ends_recording = false;
  std::string language;
  std::vector<Alternative> alternatives;  // From a beam. The first is the text itself.
  Marker last_marker = Marker::kNone;     // If the window's decoding ended on one.
  std::string pending;                    // In a stream, the text after the final words. It may still change.
  std::vector<TimedEvent> events;
  std::shared_ptr<Frames> embedding;  // Instead of all the rest, where that was asked for.

  void add_words(const Words& more, int sample_rate);
  void add_alternative(std::string candidate, double score);
  // Takes in what came next.
  void extend(Result later);
};

// Keeps one result for each recording.
void extend_or_append(std::deque<Result>& results, Result result);

}  // namespace parakeet
