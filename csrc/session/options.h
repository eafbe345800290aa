#pragma once

#include "pipeline/settings.h"
#include "session/policy.h"

namespace parakeet {

enum class Mode : uint8_t {
  kWindows,     // Recordings of any length.
  kSinglePass,  // NeMo's computation and nothing else, in memory that grows with the length.
  kEmbedding,   // The encoder's output from such a pass.
  kLive,        // A stream: words as soon as they are final, pending text and events.
};

struct SessionOptions {
  DecodeOptions decoding;
  Mode mode = Mode::kWindows;
  std::optional<int> chunk_ms;   // The audio of one step of a stream. Without it, the model's usual amount.
  bool use_worker = true;        // Otherwise `poll` does the work, as it also does where no thread can start.
  bool expects_company = false;  // Others may come at any moment, so its turns are short even while it is alone.
  std::shared_ptr<const Policy> policy;  // Null is the default.
};

// How far an earlier run came in a recording. Its results are not given again.
struct ResumePoint {
  int64_t results = 0;
  double done = 0;  // That of the last result.
  int64_t words = 0;
  double last_word_end = 0;
};

}  // namespace parakeet
