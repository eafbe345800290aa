#include "capi/transcribe.h"

#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "base/errors.h"
#include "base/text.h"
#include "capi/wav_reader.h"
#include "model/languages.h"

namespace parakeet {
namespace {

constexpr int64_t kBlockFrames = 1 << 15;

std::string environment(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value && *value ? value : fallback;
}

}  // namespace

Recording wav_recording(const std::string& path, Warn warn) {
  return [path, warn](const auto& take) {
    try {
      std::ifstream file;
      if (path != "-") file.open(std::filesystem::u8path(path), std::ios::binary);
      if (!file) throw AudioError(std::generic_category().message(errno));
      WavReader reader(path == "-" ? std::cin : file);
      do {
        for (AudioBlock block = reader.read(); block.frames > 0; block = reader.read()) take(block);
      } while (reader.next_part());
      for (const std::string& warning : reader.warnings()) warn(concat(path, " ", warning));
    } catch (const AudioError& error) {
      throw AudioError(path, ": ", error.what());
    }
  };
}

Recording pcm_recording(const float* samples, int count, int rate) {
  const AudioBlock whole{samples, count, 1, rate};
  return [whole](const auto& take) {
    take(whole.part(0, kBlockFrames));  // Even an empty one has its arguments checked.
    for (int64_t first = kBlockFrames; first < whole.frames; first += kBlockFrames)
      take(whole.part(first, kBlockFrames));
  };
}

std::shared_ptr<Engine> load_engine(const std::string& path, Warn warn,
                                    const std::optional<std::string>& thread_count) {
  const std::string text = thread_count.value_or(environment("PARAKEET_THREADS", "0"));
  int threads = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), threads);
  if (failure != std::errc() || *end != 0) throw OptionError("the thread count is '", text, "', not a number");
  try {
    auto engine = std::make_shared<Engine>(path, environment("PARAKEET_DEVICE", "auto"), threads);
    if (!engine->warning().empty()) warn(engine->warning());
    return engine;
  } catch (const ModelError& error) {
    throw ModelError(path, ": ", error.what());
  }
}

SessionOptions make_options(const Engine& engine, int decoder, const char* language) {
  const Model& model = engine.model();
  if (decoder < 0 || decoder > 2) throw OptionError("decoder is ", decoder, ", not 0, 1 or 2");
  SessionOptions options;
  if (decoder == 1) options.decoding.decoder = "ctc";
  if (decoder == 2 && !model.transducer) options.decoding.decoder = "tdt";
  try {
    options.decoding.language = find_language(model, language ? language : "");
  } catch (const OptionError&) {
    // Callers of parakeet.cpp send a language whatever the model.
    if (model.prompt) throw;
  }
  return options;
}

void transcribe(Session& session, const std::vector<Recording>& recordings, const std::function<void(Result)>& take) {
  size_t unpolled_ends = 0;  // Of whole recordings. The end of an abandoned one is not passed on.
  const auto poll = [&](Wait wait) {
    while (std::optional<Result> result = session.poll(wait)) {
      if (result->ends_recording && unpolled_ends == 0) return;
      if (result->ends_recording) --unpolled_ends;
      take(std::move(*result));
    }
  };
  for (const Recording& recording : recordings) {
    try {
      recording([&](const AudioBlock& block) {
        session.push(block);
        poll(Wait::kForRoom);
      });
    } catch (const AudioError&) {
      session.abandon_recording();
      poll(Wait::kForAll);
      throw;
    }
    session.end_recording();
    ++unpolled_ends;
    poll(Wait::kForRoom);
  }
  poll(Wait::kForAll);
}

std::vector<Result> transcribe_whole(Session& session, const std::vector<Recording>& recordings) {
  std::deque<Result> results;
  transcribe(session, recordings, [&](Result result) { extend_or_append(results, std::move(result)); });
  for (Result& whole : results) whole.text = as_opening(whole.text);
  return {std::make_move_iterator(results.begin()), std::make_move_iterator(results.end())};
}

}  // namespace parakeet
