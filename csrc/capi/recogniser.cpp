#include "capi/recogniser.h"

#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "base/errors.h"
#include "capi/resampler.h"
#include "capi/wav_reader.h"
#include "model/languages.h"

namespace parakeet {
namespace {

constexpr int64_t kBlockSamples = 1 << 15;

template <class Read>
void resample(const Engine& engine, int64_t rate, const Read& read, const std::function<void(Clip)>& take) {
  Resampler resampler(rate, engine.model().front_end.sample_rate());
  for (Clip block = read();; block = read()) {
    take(resampler.convert(block));
    if (block.count == 0) return;
  }
}

std::string environment(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value && *value ? value : fallback;
}

}  // namespace

Recording wav_recording(const Engine& engine, const std::string& path, Warn warn) {
  return [&engine, path, warn](const auto& take) {
    try {
      std::ifstream file;
      if (path != "-") file.open(std::filesystem::u8path(path), std::ios::binary);
      if (!file) throw AudioError(std::generic_category().message(errno));
      WavReader reader(path == "-" ? std::cin : file);
      do {
        resample(engine, reader.rate(), [&] { return reader.read(); }, take);
      } while (reader.next_part());
      for (const std::string& warning : reader.warnings()) warn(concat(path, " ", warning));
    } catch (const AudioError& error) {
      throw AudioError(path, ": ", error.what());
    }
  };
}

Clip checked_clip(const float* samples, int count) {
  if (count < 0 || (count > 0 && !samples)) throw AudioError("the samples are NULL, or their count is negative");
  return {samples, count};
}

Recording pcm_recording(const Engine& engine, Clip clip, int rate) {
  return [&engine, clip, rate](const auto& take) {
    int64_t done = 0;
    const auto read = [&] {
      const Clip block{clip.samples + done, std::min(kBlockSamples, clip.count - done)};
      done += block.count;
      return block;
    };
    resample(engine, rate, read, take);
  };
}

std::unique_ptr<Engine> load_engine(const std::string& path, const std::optional<std::string>& thread_count) {
  const std::string text = thread_count.value_or(environment("PARAKEET_THREADS", "0"));
  int threads = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), threads);
  if (failure != std::errc() || *end != 0) throw OptionError("the thread count is '", text, "', not a number");
  try {
    return std::make_unique<Engine>(path, environment("PARAKEET_DEVICE", "auto"), threads);
  } catch (const ModelError& error) {
    throw ModelError(path, ": ", error.what());
  }
}

Request make_request(const Engine& engine, int decoder, const char* language) {
  const Model& model = engine.model();
  if (decoder < 0 || decoder > 2) throw OptionError("decoder is ", decoder, ", not 0, 1 or 2");
  Request request;
  if (decoder == 1) request.decoder = "ctc";
  if (decoder == 2 && !model.transducer) request.decoder = "tdt";
  try {
    request.language = find_language(model, language ? language : "");
  } catch (const OptionError&) {
    // Callers of parakeet.cpp send a language whatever the model.
    if (model.prompt) throw;
  }
  return request;
}

std::vector<Words> recognise(Engine& engine, const Request& request, const std::vector<Recording>& recordings) {
  Transcriber transcriber(engine, request);
  std::vector<Words> results(recordings.size());
  auto result = results.begin();
  const auto run_batch = [&] {
    Batch batch = transcriber.take_batch();
    for (Passage& passage : transcriber.run(batch)) {
      std::move(passage.words.begin(), passage.words.end(), std::back_inserter(*result));
      if (passage.ends_recording) ++result;
    }
  };
  for (const Recording& recording : recordings) {
    recording([&](Clip block) {
      transcriber.feed(block);
      while (transcriber.has_full_batch()) run_batch();
    });
    transcriber.end_recording();
  }
  while (transcriber.has_work()) run_batch();
  return results;
}

}  // namespace parakeet
