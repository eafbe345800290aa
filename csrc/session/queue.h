// What a session shares with the scheduler: windows that wait, and results that are ready.
#pragma once

#include <deque>
#include <exception>
#include <variant>

#include "pipeline/overlap.h"
#include "session/options.h"
#include "transcript/result.h"

namespace parakeet {

// What one window of a recording leaves for the next.
struct RecordingState {
  Stitcher stitcher;
  int64_t resumed_at;   // Words from before here were given by an earlier run.
  double resumed_done;  // How far that run had come.
  bool has_failed = false;
};

struct Task {
  Window window;
  std::shared_ptr<RecordingState> recording;
};

// A result, or the failure that ends a recording.
using Outcome = std::variant<Result, std::exception_ptr>;

struct SessionQueue {
  SessionQueue(const Model& model, const SessionOptions& chosen);

  // Whether the windows of both can be decoded in one batch.
  bool has_same_settings(const SessionQueue& other) const;

  const SessionOptions options;
  const Policy& policy;
  const Settings settings;

  // The scheduler's mutex guards the rest.
  std::deque<Task> tasks;
  std::deque<Outcome> outcomes;
  std::exception_ptr failure;  // Of the whole session.
  bool is_running = false;
  bool is_cancelled = false;
  int64_t submitted_samples = 0;
  int64_t taken_samples = 0;
  double samples_per_second = 0;  // In its last turn.
  StageSeconds stage_seconds{};
};

}  // namespace parakeet
