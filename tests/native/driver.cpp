// The engine without Python, for emulators and sanitizers.
// Usage: driver MODEL SAMPLES.f32 EMBEDDING.f32 [HOTWORD]. It prints the kernel set, and then the text. With a hotword,
// that comes from a stream.
#include <fstream>
#include <future>
#include <iostream>

#include "pipeline/transcriber.h"
#include "stream/stream.h"

namespace {

std::string transcribe(parakeet::Engine& engine, parakeet::Clip clip) {
  parakeet::Transcriber transcriber(engine, {});
  transcriber.feed(clip);
  transcriber.end_recording();
  std::string text;
  while (transcriber.has_work()) {
    parakeet::Batch batch = transcriber.take_batch();
    for (const parakeet::Passage& passage : transcriber.run(batch)) {
      text += (text.empty() || passage.text.empty() ? "" : " ") + passage.text;
    }
  }
  return text;
}

std::string play(parakeet::Engine& engine, parakeet::Clip clip, const std::string& hotword) {
  parakeet::Request request;
  request.hotwords =
      std::make_shared<parakeet::Hotwords>(std::vector<parakeet::Phrase>{{hotword}}, engine.model().characters);
  const auto stream = parakeet::Stream::open(engine, request, {});
  parakeet::Words words = stream->accept(clip).words;
  for (parakeet::Word& word : stream->finish().words) words.push_back(std::move(word));
  return joined_text(words);
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 4 && count != 5) return 2;
  parakeet::Engine engine(arguments[1], "cpu", 3);
  const parakeet::MappedFile samples(arguments[2]);
  const parakeet::Clip clip{reinterpret_cast<const float*>(samples.data()), static_cast<int64_t>(samples.size() / 4)};
  // At the same time, so that the calls share the model and its caches.
  auto text = std::async(std::launch::async,
                         [&] { return count == 5 ? play(engine, clip, arguments[4]) : transcribe(engine, clip); });
  const parakeet::Frames frames = parakeet::Transcriber(engine, {}).embed(clip);
  std::ofstream(arguments[3], std::ios::binary)
      .write(reinterpret_cast<const char*>(frames.row(0)), static_cast<std::streamsize>(frames.size() * sizeof(float)));
  std::cout << engine.kernels().name << '\n' << text.get() << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
