#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>

#include "base/errors.h"
#include "capi/documents.h"
#include "capi/parakeet_capi.h"
#include "capi/transcribe.h"

namespace parakeet {
namespace {

constexpr int kAbiVersion = 10;

// Of a fixed size, so that reporting a lack of memory needs none.
using Message = std::array<char, 1024>;

using SharedEngine = std::shared_ptr<Engine>;

thread_local Message load_error{};
thread_local Message call_warnings{};  // Of the call that this thread is in.

void warn(const std::string& message) {
  const std::string lines = concat(call_warnings.data(), call_warnings.front() ? "\n" : "", message);
  call_warnings[lines.copy(call_warnings.data(), call_warnings.size() - 1)] = 0;
}

// Shared with the streams, so that the order of freeing does not matter.
struct Context {
  std::shared_ptr<Engine> engine;
  std::mutex mutex;
  Message error{};
  Message warnings{};
};

// No exception passes. A failure gives a zero result.
template <class Work>
auto attempt(Message& error, const Work& work) noexcept -> decltype(work()) {
  const auto report = [&](std::string_view cause) { error[cause.copy(error.data(), error.size() - 1)] = 0; };
  try {
    report("");
    return work();
  } catch (const std::bad_alloc&) {
    report("out of memory");
  } catch (const std::exception& failure) {
    report(failure.what());
  } catch (...) {
    report("an unknown failure");
  }
  return {};
}

template <class Handle, class Work>
auto guarded(Handle* handle, const Work& work) -> decltype(work(SharedEngine())) {
  if (!handle) return {};
  Context& shared = *handle->shared;
  Message error;
  call_warnings.front() = 0;
  const auto result = attempt(error, [&] { return work(shared.engine); });
  const std::scoped_lock lock(shared.mutex);
  shared.error = error;
  shared.warnings = call_warnings;
  return result;
}

// Each field has its own copy for each thread.
template <Message Context::* Field, class Handle>
const char* last_message(Handle* handle) {
  if (!handle) return "";
  thread_local Message copy;
  const std::scoped_lock lock(handle->shared->mutex);
  copy = (*handle->shared).*Field;
  return copy.data();
}

char* released(const std::string& text) {
  void* copy = std::malloc(text.size() + 1);
  if (!copy) throw std::bad_alloc();
  return static_cast<char*>(std::memcpy(copy, text.c_str(), text.size() + 1));
}

Result transcribe_file(const SharedEngine& engine, const char* path, int decoder, const char* language) {
  if (!path) throw AudioError("the path is NULL");
  Session session(engine, make_options(*engine, decoder, language));
  return std::move(transcribe_whole(session, {wav_recording(path, warn)}).front());
}

// start_of(clip) is asked once for each, in order.
template <class StartOf>
std::vector<Result> transcribe_clips(const SharedEngine& engine, const SessionOptions& options, const int* counts,
                                     int clips, int rate, StartOf start_of) {
  if (clips < 0 || (clips > 0 && !counts)) throw AudioError("the counts are NULL, or the number of clips is negative");
  std::vector<Recording> recordings;
  recordings.reserve(clips);
  for (int clip = 0; clip < clips; ++clip) recordings.push_back(pcm_recording(start_of(clip), counts[clip], rate));
  Session session(engine, options);
  return transcribe_whole(session, recordings);
}

}  // namespace
}  // namespace parakeet

using namespace parakeet;

// NOLINTBEGIN(readability-identifier-naming): the ABI's names.
struct parakeet_ctx {
  std::shared_ptr<Context> shared;
};

struct parakeet_stream {
  std::shared_ptr<Context> shared;
  Session session;
  TextJoiner joiner{};

  Result accept(const float* samples, int count) {
    session.push({samples, count, 1, shared->engine->sample_rate()});
    return session.poll(Wait::kForAll).value();
  }

  Result finish() {
    session.finish();
    return session.poll(Wait::kForAll).value();
  }

  char* text_of(const Result& update) { return released(joiner.add(update.text)); }
  char* json_of(const Result& update) {
    return released(update_json(shared->engine->model(), joiner.add(update.text), update));
  }
};
// NOLINTEND(readability-identifier-naming)

int parakeet_capi_abi_version() { return kAbiVersion; }

parakeet_ctx* parakeet_capi_load(const char* gguf_path) {
  return attempt(load_error, [&] {
    if (!gguf_path) throw ModelError("the path is NULL");
    const auto shared = std::make_shared<Context>();
    call_warnings.front() = 0;
    shared->engine = load_engine(gguf_path, warn);
    shared->warnings = call_warnings;
    return new parakeet_ctx{shared};
  });
}

const char* parakeet_capi_load_error() { return load_error.data(); }

void parakeet_capi_free(parakeet_ctx* context) { delete context; }

void parakeet_capi_free_string(char* text) { std::free(text); }

const char* parakeet_capi_last_error(parakeet_ctx* context) { return last_message<&Context::error>(context); }

const char* parakeet_capi_last_warning(parakeet_ctx* context) { return last_message<&Context::warnings>(context); }

char* parakeet_capi_transcribe_path(parakeet_ctx* context, const char* wav_path, int decoder) {
  return parakeet_capi_transcribe_path_lang(context, wav_path, decoder, nullptr);
}

char* parakeet_capi_transcribe_path_lang(parakeet_ctx* context, const char* wav_path, int decoder,
                                         const char* language) {
  return guarded(context, [&](const SharedEngine& engine) {
    return released(transcribe_file(engine, wav_path, decoder, language).text);
  });
}

char* parakeet_capi_transcribe_path_json(parakeet_ctx* context, const char* wav_path, int decoder) {
  return guarded(context, [&](const SharedEngine& engine) {
    return released(transcript_json(engine->model(), transcribe_file(engine, wav_path, decoder, nullptr)));
  });
}

char* parakeet_capi_transcribe_pcm(parakeet_ctx* context, const float* samples, int count, int rate, int decoder) {
  return parakeet_capi_transcribe_pcm_lang(context, samples, count, rate, decoder, nullptr);
}

char* parakeet_capi_transcribe_pcm_lang(parakeet_ctx* context, const float* samples, int count, int rate, int decoder,
                                        const char* language) {
  char* text = nullptr;
  parakeet_capi_transcribe_pcm_batch_lang(context, &samples, &count, 1, rate, decoder, language, &text);
  return text;
}

int parakeet_capi_transcribe_pcm_batch(parakeet_ctx* context, const float* const* samples, const int* counts, int clips,
                                       int rate, int decoder, char** texts) {
  return parakeet_capi_transcribe_pcm_batch_lang(context, samples, counts, clips, rate, decoder, nullptr, texts);
}

int parakeet_capi_transcribe_pcm_batch_lang(parakeet_ctx* context, const float* const* samples, const int* counts,
                                            int clips, int rate, int decoder, const char* language, char** texts) {
  if (texts) std::fill_n(texts, clips, nullptr);
  const bool succeeded = guarded(context, [&](const SharedEngine& engine) {
    if (!texts && clips != 0) throw OptionError("the array for the texts is NULL");
    const std::vector<Result> results =
        transcribe_clips(engine, make_options(*engine, decoder, language), counts, clips, rate,
                         [=](int clip) { return samples ? samples[clip] : nullptr; });
    std::transform(results.begin(), results.end(), texts, [](const Result& whole) { return released(whole.text); });
    return true;
  });
  for (int clip = 0; !succeeded && texts && clip < clips; ++clip) std::free(std::exchange(texts[clip], nullptr));
  return succeeded ? 0 : 1;
}

char* parakeet_capi_transcribe_pcm_batch_json(parakeet_ctx* context, const float* samples, const int* counts, int clips,
                                              int rate, int decoder) {
  return parakeet_capi_transcribe_pcm_batch_json_lang(context, samples, counts, clips, rate, decoder, nullptr);
}

char* parakeet_capi_transcribe_pcm_batch_json_lang(parakeet_ctx* context, const float* samples, const int* counts,
                                                   int clips, int rate, int decoder, const char* language) {
  return guarded(context, [&](const SharedEngine& engine) {
    const auto start_of = [&](int clip) {
      return clip == 0 || !samples ? samples : samples += std::max(0, counts[clip - 1]);
    };
    return released(transcripts_json(engine->model(), transcribe_clips(engine, make_options(*engine, decoder, language),
                                                                       counts, clips, rate, start_of)));
  });
}

parakeet_stream* parakeet_capi_stream_begin(parakeet_ctx* context) {
  return parakeet_capi_stream_begin_lang(context, nullptr);
}

parakeet_stream* parakeet_capi_stream_begin_lang(parakeet_ctx* context, const char* language) {
  return guarded(context, [&](const SharedEngine& engine) {
    // Callers take NULL as the sign to send the whole recording, which is many times cheaper for such a model.
    if (engine->model().stream_bands().empty()) throw OptionError("this is not a cache-aware streaming model");
    SessionOptions options = make_options(*engine, 0, language);
    options.mode = Mode::kLive;
    return new parakeet_stream{context->shared, Session(engine, options)};
  });
}

char* parakeet_capi_stream_feed(parakeet_stream* stream, const float* samples, int count, int* events) {
  if (events) *events = 0;
  return guarded(stream, [&](const SharedEngine& /*engine*/) {
    const Result update = stream->accept(samples, count);
    if (events) *events = event_bits(update);
    return stream->text_of(update);
  });
}

char* parakeet_capi_stream_finalize(parakeet_stream* stream) {
  return guarded(stream, [&](const SharedEngine& /*engine*/) { return stream->text_of(stream->finish()); });
}

char* parakeet_capi_stream_feed_json(parakeet_stream* stream, const float* samples, int count) {
  return guarded(stream,
                 [&](const SharedEngine& /*engine*/) { return stream->json_of(stream->accept(samples, count)); });
}

char* parakeet_capi_stream_finalize_json(parakeet_stream* stream) {
  return guarded(stream, [&](const SharedEngine& /*engine*/) { return stream->json_of(stream->finish()); });
}

void parakeet_capi_stream_free(parakeet_stream* stream) { delete stream; }
