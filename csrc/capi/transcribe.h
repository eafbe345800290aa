// What the C functions and the command share: their inputs, and running those through a session.
#pragma once

#include <functional>

#include "session/session.h"

namespace parakeet {

// Gives each block of a recording to its argument.
using Recording = std::function<void(const std::function<void(const AudioBlock&)>&)>;

// Is told of what went wrong without ending the work.
using Warn = void (*)(const std::string& message);

// "-" is stdin.
Recording wav_recording(const std::string& path, Warn warn);
Recording pcm_recording(const float* samples, int count, int rate);

// Without a count, PARAKEET_THREADS decides, or else the machine.
std::shared_ptr<Engine> load_engine(const std::string& path, Warn warn,
                                    const std::optional<std::string>& thread_count = {});

// From the values of parakeet_capi.h.
SessionOptions make_options(const Engine& engine, int decoder, const char* language);

// Gives each result to `take`. A recording that cannot be read throws, after the results that it had.
void transcribe(Session& session, const std::vector<Recording>& recordings, const std::function<void(Result)>& take);
// One result for each recording.
std::vector<Result> transcribe_whole(Session& session, const std::vector<Recording>& recordings);

}  // namespace parakeet
