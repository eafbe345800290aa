// Loads each input as a GGUF file. A model that loads must transcribe and stream without a fault.
#include <unistd.h>

#include <array>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>
#include <string_view>

#include "base/errors.h"
#include "capi/documents.h"
#include "capi/transcribe.h"
#include "transcript/writer.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most_size);

namespace parakeet {
namespace {

constexpr std::array<int32_t, 24> kIntegers = {-1,   0,    1,     2,     3,      4,       7,       8,
                                               16,   17,   32,    64,    255,    256,     512,     1000,
                                               4096, 9999, 10000, 32768, 192000, INT_MAX, INT_MIN, -2};
constexpr std::array<float, 8> kReals = {0, -1, 1e-30F, 1e-44F, 1e19F, 3e38F, INFINITY, NAN};

// Where the value of each of our keys begins: after its length, its name and its type.
std::vector<size_t> value_places(std::string_view file) {
  std::vector<size_t> places;
  for (size_t at = file.find("parakeet.", 8); at != std::string_view::npos; at = file.find("parakeet.", at + 1)) {
    places.push_back(at + static_cast<uint8_t>(file[at - 8]) + 4);
  }
  return places;
}

void use(const std::shared_ptr<Engine>& engine, size_t choice) {
  const int rate = engine->sample_rate();
  std::vector<float> samples(rate / 2 + choice % 512);
  for (size_t at = 0; at < samples.size(); ++at) {
    const auto time = static_cast<float>(at) / static_cast<float>(rate);
    samples[at] = 0.3F * std::sin(3000 * time) * std::pow(std::sin(15 * time), 4.0F);
  }
  SessionOptions options = make_options(*engine, 0, choice % 3 == 0 ? "en" : nullptr);
  if (choice % 5 == 0) options.decoding.decoder = decoders_of(engine->model()).back();
  options.mode = choice % 2 == 0 ? Mode::kLive : Mode::kWindows;
  options.decoding.beam_size = choice % 4 == 3 ? 3 : 1;
  options.use_worker = false;
  Session session(engine, options);
  const Result whole =
      transcribe_whole(session, {pcm_recording(samples.data(), static_cast<int>(samples.size()), rate)}).front();
  update_json(engine->model(), whole.text, whole);
  transcript_json(engine->model(), whole);
  Writer writer("srt");
  writer.add(whole.text, whole.words, whole.done);
  writer.finish();
}

}  // namespace
}  // namespace parakeet

// Nothing moves, because a shifted header never gets past ggml.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t /*most_size*/, unsigned seed) {
  using namespace parakeet;
  std::minstd_rand random(seed);
  const std::string_view file(reinterpret_cast<char*>(data), size);
  const std::vector<size_t> values = value_places(file);
  if (values.empty()) return size;
  const auto put = [&](size_t at, const auto& choices) {
    if (at + 4 <= size) std::memcpy(data + at, &choices[random() % choices.size()], 4);
  };
  const size_t value = values[random() % values.size()];
  const size_t header = std::min(size, file.rfind("weight") + 64);
  switch (random() % 6) {
    case 0:
      put(value, kReals);
      break;
    case 1:
      put(value + 12 + random() % 8 * 4, kIntegers);  // An array's element.
      break;
    case 2:
      put(random() % size / 4 * 4, kReals);  // Most likely a weight.
      break;
    case 3:
      if (header > 8) LLVMFuzzerMutate(data + random() % (header - 8), 8, 8);
      break;
    default:
      put(value, kIntegers);
  }
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace parakeet;
  const std::filesystem::path path = std::filesystem::temp_directory_path() / concat("fuzz-", getpid(), ".gguf");
  const std::string_view file(reinterpret_cast<const char*>(data), size);
  std::ofstream(path, std::ios::binary) << file;
  try {
    use(std::make_shared<Engine>(path.string(), "cpu", 1), std::hash<std::string_view>()(file));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is right.
  }
  std::filesystem::remove(path);
  return 0;
}
