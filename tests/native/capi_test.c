/* The library from C, linked as a user would. Usage: capi_test MODEL AUDIO.wav. It prints the text. */
#include <stdio.h>
#include <string.h>

#include "parakeet_capi.h"

static int failures = 0;

#define CHECK(condition) ((condition) ? 0 : (++failures, fprintf(stderr, "line %d: %s\n", __LINE__, #condition)))

int main(int count, char** arguments) {
  if (count != 3) return 2;
  CHECK(parakeet_capi_load(arguments[2]) == NULL && strstr(parakeet_capi_load_error(), "not a GGUF file"));
  parakeet_ctx* context = parakeet_capi_load(arguments[1]);
  CHECK(context != NULL && *parakeet_capi_load_error() == 0);

  CHECK(parakeet_capi_transcribe_path(context, arguments[1], 0) == NULL);
  CHECK(strstr(parakeet_capi_last_error(context), "WAV"));
  CHECK(parakeet_capi_transcribe_path(context, NULL, 0) == NULL);
  CHECK(parakeet_capi_transcribe_path(NULL, arguments[2], 0) == NULL);
  CHECK(parakeet_capi_transcribe_pcm(context, NULL, 5, 16000, 0) == NULL);
  CHECK(parakeet_capi_stream_feed(NULL, NULL, 0, NULL) == NULL);

  char* text = parakeet_capi_transcribe_path(context, arguments[2], 0);
  CHECK(text != NULL && *parakeet_capi_last_error(context) == 0);
  if (text) puts(text);
  parakeet_capi_free_string(text);

  parakeet_stream* stream = parakeet_capi_stream_begin(context);
  parakeet_capi_free(context);
  if (stream) {
    text = parakeet_capi_stream_finalize(stream);
    CHECK(text != NULL && *text == 0);
    parakeet_capi_free_string(text);
  }
  parakeet_capi_stream_free(stream);
  parakeet_capi_free(NULL);
  return failures;
}
