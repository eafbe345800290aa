// The engine without Python, for emulators and sanitizers.
// Usage: driver MODEL SAMPLES.f32 EMBEDDING.f32 [HOTWORD]. It prints the kernel set, and then the text. With a hotword,
// that comes from a stream.
#include <fstream>
#include <future>
#include <iostream>

#include "session/session.h"

namespace {

using namespace parakeet;

Result run(const std::shared_ptr<Engine>& engine, const AudioBlock& audio, const SessionOptions& options) {
  Session session(engine, options);
  session.push(audio);
  session.finish();
  Result whole = session.poll(Wait::kForAll).value();
  while (std::optional<Result> result = session.poll(Wait::kForAll)) whole.extend(std::move(*result));
  return whole;
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 4 && count != 5) return 2;
  const auto engine = std::make_shared<Engine>(arguments[1], "cpu", 3);
  const MappedFile samples(arguments[2]);
  const AudioBlock audio{reinterpret_cast<const float*>(samples.data()), static_cast<int64_t>(samples.size() / 4), 1,
                         engine->sample_rate()};
  SessionOptions for_text;
  if (count == 5) {
    for_text.mode = Mode::kLive;
    for_text.decoding.hotwords =
        std::make_shared<Hotwords>(std::vector<Phrase>{{arguments[4]}}, engine->model().characters);
  }
  SessionOptions for_embedding;
  for_embedding.mode = Mode::kEmbedding;
  // At the same time, so that the sessions share the model and its caches.
  auto text = std::async(std::launch::async, [&] { return run(engine, audio, for_text).text; });
  const Frames frames = std::move(*run(engine, audio, for_embedding).embedding);
  std::ofstream(arguments[3], std::ios::binary)
      .write(reinterpret_cast<const char*>(frames.row(0)), static_cast<std::streamsize>(frames.size() * sizeof(float)));
  std::cout << engine->kernels().name << '\n' << text.get() << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
