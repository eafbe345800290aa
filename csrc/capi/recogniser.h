// What the C functions and the command share: whole recordings in, transcripts out.
#pragma once

#include <functional>

#include "pipeline/transcriber.h"

namespace parakeet {

// Gives each block of a recording, at the model's rate, to its argument.
using Recording = std::function<void(const std::function<void(Clip)>&)>;

// Is told of what went wrong without ending the work.
using Warn = void (*)(const std::string& message);

// "-" is stdin.
Recording wav_recording(const Engine& engine, const std::string& path, Warn warn);
Clip checked_clip(const float* samples, int count);
Recording pcm_recording(const Engine& engine, Clip clip, int rate);

// Without a count, PARAKEET_THREADS decides, or else the machine.
std::unique_ptr<Engine> load_engine(const std::string& path, const std::optional<std::string>& thread_count = {});

// From the values of parakeet_capi.h.
Request make_request(const Engine& engine, int decoder, const char* language);

// The words of each.
std::vector<Words> recognise(Engine& engine, const Request& request, const std::vector<Recording>& recordings);

}  // namespace parakeet
