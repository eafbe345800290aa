/* Parakeet speech recognition for C. The names and meanings are those of parakeet.cpp's library, which this one can
 * replace.
 *
 * - Strings are UTF-8. Release returned ones with parakeet_capi_free_string. NULL means failure.
 * - `decoder` is 0 for the model's best, 1 for CTC and 2 for the transducer.
 * - `language` is a code, a locale or a name. NULL, "" and "auto" let the model choose. A model without a language
 *   prompt keeps to that alphabet if it has it, and otherwise ignores it.
 * - Samples are mono, from -1 to 1. Times are seconds.
 * - Threads may share a context, but not a stream. */
#ifndef PARAKEET_CAPI_H
#define PARAKEET_CAPI_H

#if defined(_WIN32) && defined(PARAKEET_BUILDING_LIBRARY)
#define PARAKEET_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define PARAKEET_API __attribute__((visibility("default")))
#else
#define PARAKEET_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming) */
typedef struct parakeet_ctx parakeet_ctx;
typedef struct parakeet_stream parakeet_stream;
/* NOLINTEND(modernize-use-using, readability-identifier-naming) */

#define PARAKEET_EVENT_EOU 1
#define PARAKEET_EVENT_EOB 2

PARAKEET_API int parakeet_capi_abi_version(void);

/* PARAKEET_DEVICE names the device, and PARAKEET_THREADS the thread count. */
PARAKEET_API parakeet_ctx* parakeet_capi_load(const char* gguf_path);
/* Why this thread's last load failed, or "". parakeet.cpp lacks this one. */
PARAKEET_API const char* parakeet_capi_load_error(void);
PARAKEET_API void parakeet_capi_free(parakeet_ctx* context);
PARAKEET_API void parakeet_capi_free_string(char* text);
/* Why the last call on the context or on one of its streams, from any thread, failed, or "". The text is valid until
 * this thread asks again. */
PARAKEET_API const char* parakeet_capi_last_error(parakeet_ctx* context);
/* The same for what went wrong in a call that still gave a result, such as a file that is cut off: a line for each
 * warning, or "". parakeet.cpp lacks this one. */
PARAKEET_API const char* parakeet_capi_last_warning(parakeet_ctx* context);

PARAKEET_API char* parakeet_capi_transcribe_path(parakeet_ctx* context, const char* wav_path, int decoder);
PARAKEET_API char* parakeet_capi_transcribe_path_lang(parakeet_ctx* context, const char* wav_path, int decoder,
                                                      const char* language);
/* {"text", "frame_sec", "words": [{"w", "start", "end", "conf"}], "tokens": [{"id", "t", "conf"}]}
 * The text ends with <EOU> or <EOB> if the model's output did. */
PARAKEET_API char* parakeet_capi_transcribe_path_json(parakeet_ctx* context, const char* wav_path, int decoder);

PARAKEET_API char* parakeet_capi_transcribe_pcm(parakeet_ctx* context, const float* samples, int count, int rate,
                                                int decoder);
PARAKEET_API char* parakeet_capi_transcribe_pcm_lang(parakeet_ctx* context, const float* samples, int count, int rate,
                                                     int decoder, const char* language);

/* Returns 0 and a text for each clip, or else 1 and only NULLs. */
PARAKEET_API int parakeet_capi_transcribe_pcm_batch(parakeet_ctx* context, const float* const* samples,
                                                    const int* counts, int clips, int rate, int decoder, char** texts);
PARAKEET_API int parakeet_capi_transcribe_pcm_batch_lang(parakeet_ctx* context, const float* const* samples,
                                                         const int* counts, int clips, int rate, int decoder,
                                                         const char* language, char** texts);
/* The clips lie end to end. Returns an array of the objects above. */
PARAKEET_API char* parakeet_capi_transcribe_pcm_batch_json(parakeet_ctx* context, const float* samples,
                                                           const int* counts, int clips, int rate, int decoder);
PARAKEET_API char* parakeet_capi_transcribe_pcm_batch_json_lang(parakeet_ctx* context, const float* samples,
                                                                const int* counts, int clips, int rate, int decoder,
                                                                const char* language);

/* Only for cache-aware models. Streams take 16 kHz. */
PARAKEET_API parakeet_stream* parakeet_capi_stream_begin(parakeet_ctx* context);
PARAKEET_API parakeet_stream* parakeet_capi_stream_begin_lang(parakeet_ctx* context, const char* language);
/* Each returns the newly final text, to be appended to the earlier. `events`, unless NULL, gets PARAKEET_EVENT bits. */
PARAKEET_API char* parakeet_capi_stream_feed(parakeet_stream* stream, const float* samples, int count, int* events);
PARAKEET_API char* parakeet_capi_stream_finalize(parakeet_stream* stream);
/* {"text", "eou", "eob", "frame_sec", "events": [{"type", "frame", "t"}], "words"} */
PARAKEET_API char* parakeet_capi_stream_feed_json(parakeet_stream* stream, const float* samples, int count);
PARAKEET_API char* parakeet_capi_stream_finalize_json(parakeet_stream* stream);
PARAKEET_API void parakeet_capi_stream_free(parakeet_stream* stream);

#ifdef __cplusplus
}
#endif

#endif
