#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>

#include "base/errors.h"
#include "capi/documents.h"
#include "capi/parakeet_capi.h"
#include "capi/recogniser.h"

namespace parakeet {
namespace {

constexpr int kAbiVersion = 10;

// Of a fixed size, so that reporting a lack of memory needs none.
using Message = std::array<char, 1024>;

thread_local Message load_error{};
thread_local Message call_warnings{};  // Of the call that this thread is in.

void warn(const std::string& message) {
  const std::string lines = concat(call_warnings.data(), call_warnings.front() ? "\n" : "", message);
  call_warnings[lines.copy(call_warnings.data(), call_warnings.size() - 1)] = 0;
}

// Shared with the streams, so that the order of freeing does not matter.
struct Session {
  std::unique_ptr<Engine> engine;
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
auto guarded(Handle* handle, const Work& work) -> decltype(work(std::declval<Engine&>())) {
  if (!handle) return {};
  Session& session = *handle->session;
  Message error;
  call_warnings.front() = 0;
  const auto result = attempt(error, [&] { return work(*session.engine); });
  const std::scoped_lock lock(session.mutex);
  session.error = error;
  session.warnings = call_warnings;
  return result;
}

// Each field has its own copy for each thread.
template <Message Session::* Field, class Handle>
const char* last_message(Handle* handle) {
  if (!handle) return "";
  thread_local Message copy;
  const std::scoped_lock lock(handle->session->mutex);
  copy = (*handle->session).*Field;
  return copy.data();
}

char* released(const std::string& text) {
  void* copy = std::malloc(text.size() + 1);
  if (!copy) throw std::bad_alloc();
  return static_cast<char*>(std::memcpy(copy, text.c_str(), text.size() + 1));
}

Words recognise_file(Engine& engine, const char* path, int decoder, const char* language) {
  if (!path) throw AudioError("the path is NULL");
  return std::move(
      recognise(engine, make_request(engine, decoder, language), {wav_recording(engine, path, warn)}).front());
}

// start_of(clip) is asked once for each, in order.
template <class StartOf>
std::vector<Words> recognise_clips(Engine& engine, const Request& request, const int* counts, int clips, int rate,
                                   StartOf start_of) {
  if (clips < 0 || (clips > 0 && !counts)) throw AudioError("the counts are NULL, or the number of clips is negative");
  std::vector<Recording> recordings;
  recordings.reserve(clips);
  for (int clip = 0; clip < clips; ++clip)
    recordings.push_back(pcm_recording(engine, checked_clip(start_of(clip), counts[clip]), rate));
  return recognise(engine, request, recordings);
}

}  // namespace
}  // namespace parakeet

using namespace parakeet;

// NOLINTBEGIN(readability-identifier-naming): the ABI's names.
struct parakeet_ctx {
  std::shared_ptr<Session> session;
};

struct parakeet_stream {
  std::shared_ptr<Session> session;
  std::unique_ptr<Stream> stream;
  bool has_spoken = false;

  Update accept(const float* samples, int count) const { return stream->accept(checked_clip(samples, count)); }

  std::string text_of(const Update& update) {
    if (update.words.empty()) return "";
    return (std::exchange(has_spoken, true) ? " " : "") + joined_text(update.words);
  }

  char* json_of(const Update& update) {
    return released(update_json(session->engine->model(), text_of(update), update));
  }
};
// NOLINTEND(readability-identifier-naming)

int parakeet_capi_abi_version() { return kAbiVersion; }

parakeet_ctx* parakeet_capi_load(const char* gguf_path) {
  return attempt(load_error, [&] {
    if (!gguf_path) throw ModelError("the path is NULL");
    const auto session = std::make_shared<Session>();
    session->engine = load_engine(gguf_path);
    return new parakeet_ctx{session};
  });
}

const char* parakeet_capi_load_error() { return load_error.data(); }

void parakeet_capi_free(parakeet_ctx* context) { delete context; }

void parakeet_capi_free_string(char* text) { std::free(text); }

const char* parakeet_capi_last_error(parakeet_ctx* context) { return last_message<&Session::error>(context); }

const char* parakeet_capi_last_warning(parakeet_ctx* context) { return last_message<&Session::warnings>(context); }

char* parakeet_capi_transcribe_path(parakeet_ctx* context, const char* wav_path, int decoder) {
  return parakeet_capi_transcribe_path_lang(context, wav_path, decoder, nullptr);
}

char* parakeet_capi_transcribe_path_lang(parakeet_ctx* context, const char* wav_path, int decoder,
                                         const char* language) {
  return guarded(context, [&](Engine& engine) {
    return released(joined_text(recognise_file(engine, wav_path, decoder, language)));
  });
}

char* parakeet_capi_transcribe_path_json(parakeet_ctx* context, const char* wav_path, int decoder) {
  return guarded(context, [&](Engine& engine) {
    return released(transcript_json(engine.model(), recognise_file(engine, wav_path, decoder, nullptr)));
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
  const bool succeeded = guarded(context, [&](Engine& engine) {
    if (!texts && clips != 0) throw OptionError("the array for the texts is NULL");
    const std::vector<Words> results =
        recognise_clips(engine, make_request(engine, decoder, language), counts, clips, rate,
                        [=](int clip) { return samples ? samples[clip] : nullptr; });
    std::transform(results.begin(), results.end(), texts,
                   [](const Words& words) { return released(joined_text(words)); });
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
  return guarded(context, [&](Engine& engine) {
    const auto start_of = [&](int clip) { return clip == 0 || !samples ? samples : samples += counts[clip - 1]; };
    std::string list;
    for (const Words& words :
         recognise_clips(engine, make_request(engine, decoder, language), counts, clips, rate, start_of)) {
      list += (list.empty() ? "" : ",") + transcript_json(engine.model(), words);
    }
    return released("[" + list + "]");
  });
}

parakeet_stream* parakeet_capi_stream_begin(parakeet_ctx* context) {
  return parakeet_capi_stream_begin_lang(context, nullptr);
}

parakeet_stream* parakeet_capi_stream_begin_lang(parakeet_ctx* context, const char* language) {
  return guarded(context, [&](Engine& engine) {
    // Callers take NULL as the sign to send the whole recording, which is many times cheaper for such a model.
    if (engine.model().stream_bands().empty()) throw OptionError("this is not a cache-aware streaming model");
    return new parakeet_stream{context->session, Stream::open(engine, make_request(engine, 0, language), {})};
  });
}

char* parakeet_capi_stream_feed(parakeet_stream* stream, const float* samples, int count, int* events) {
  if (events) *events = 0;
  return guarded(stream, [&](Engine& /*engine*/) {
    const Update update = stream->accept(samples, count);
    if (events) *events = event_bits(update);
    return released(stream->text_of(update));
  });
}

char* parakeet_capi_stream_finalize(parakeet_stream* stream) {
  return guarded(stream, [&](Engine& /*engine*/) { return released(stream->text_of(stream->stream->finish())); });
}

char* parakeet_capi_stream_feed_json(parakeet_stream* stream, const float* samples, int count) {
  return guarded(stream, [&](Engine& /*engine*/) { return stream->json_of(stream->accept(samples, count)); });
}

char* parakeet_capi_stream_finalize_json(parakeet_stream* stream) {
  return guarded(stream, [&](Engine& /*engine*/) { return stream->json_of(stream->stream->finish()); });
}

void parakeet_capi_stream_free(parakeet_stream* stream) { delete stream; }
