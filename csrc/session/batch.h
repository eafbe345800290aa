// Windows that go through the model together, from one session or from several with the same settings.
#pragma once

#include "session/queue.h"

namespace parakeet {

// An outcome for each task. If they fail together, each recording is tried alone, so that a failure ends only its own.
std::vector<Outcome> run_batch(Recogniser& recogniser, const SessionQueue& queue, std::vector<Task>& tasks,
                               const std::atomic<bool>& cancelled, StageSeconds& stage_seconds);

}  // namespace parakeet
