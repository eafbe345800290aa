// Several networks on one backend, and weights in memory. tests/test_backend.py runs it.
// Usage: backend_test RECOGNISER DEVICE THREADS
#include <cmath>
#include <cstring>
#include <future>
#include <iostream>
#include <random>
#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

#include "base/errors.h"
#include "pipeline/device_check.h"
#include "pipeline/recogniser.h"

namespace parakeet {
namespace {

constexpr int kWidth = 8;
constexpr int kTaps = 3;
constexpr int kScores = 2;

void expect(bool holds, const char* claim) {
  if (!holds) throw Error("it is not so that ", claim);
}

Frames random_frames(int count, int width, unsigned seed) {
  std::minstd_rand random(seed);
  Frames frames(count, width);
  std::generate_n(frames.row(0), frames.size(), [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
  return frames;
}

// A file with tensors, and not one key.
Buffer scorer_file(unsigned seed) {
  const gguf_context_ptr file(gguf_init_empty());
  const ggml_context_ptr context(ggml_init({size_t{1} << 16, nullptr, false}));
  for (const auto& [name, rows] : {std::pair("filter.weight", kTaps), {"filter.bias", 1}, {"out.weight", kScores}}) {
    ggml_tensor* tensor = ggml_set_name(ggml_new_tensor_2d(context.get(), GGML_TYPE_F32, kWidth, rows), name);
    std::memcpy(tensor->data, random_frames(rows, kWidth, ++seed).row(0), ggml_nbytes(tensor));
    gguf_add_tensor(file.get(), tensor);
  }
  Buffer bytes;
  const size_t header = gguf_get_meta_size(file.get());
  auto* target = bytes.reserve<uint8_t>(header + (kTaps + 1 + kScores) * kWidth * sizeof(float));
  gguf_get_meta_data(file.get(), target);
  for (int64_t id = 0; id < gguf_get_n_tensors(file.get()); ++id) {
    const ggml_tensor* tensor = ggml_get_tensor(context.get(), gguf_get_tensor_name(file.get(), id));
    std::memcpy(target + header + gguf_get_tensor_offset(file.get(), id), tensor->data, ggml_nbytes(tensor));
  }
  return bytes;
}

// Scores for each frame of any input: a filter along time, a rectifier and a matrix.
class Scorer {
 public:
  Scorer(const GgufFile& file, Backend& backend)
      : filter_{{(Scope(file) / "filter").floats("weight", {kTaps, kWidth}),
                 (Scope(file) / "filter").floats("bias", {kWidth}), kWidth, kTaps},
                1},
        out_((Scope(file) / "out").linear(kScores, kWidth)),
        backend_(backend),
        weights_(backend.device()) {}

  void check(const std::atomic<bool>* cancelled = nullptr) {
    std::vector<Frames> inputs;
    std::vector<Frames> expected;
    for (const int length : {37, 5}) expected.push_back(by_hand(inputs.emplace_back(random_frames(length, kWidth, 9))));
    ComputeContext context(backend_, cancelled);
    const std::unique_ptr<Ops> ops = context.make_ops(weights_, 3, inputs);
    Value scores = ops->linear(out_, ops->rectify(ops->filter_features(filter_, 1, inputs)), nullptr);
    expect(relative_error(ops->run(scores), expected) < 1e-5, "a small network equals its definition");
  }

 private:
  Frames by_hand(const Frames& input) const {
    const auto* matrix = reinterpret_cast<const float*>(out_.matrices.front().data);
    Frames scores(input.count(), kScores);
    std::fill_n(scores.row(0), scores.size(), 0.0F);
    for (int frame = 0; frame < input.count(); ++frame) {
      for (int channel = 0; channel < kWidth; ++channel) {
        float sum = filter_.filter.bias[channel];
        for (int tap = 0; tap < kTaps; ++tap) {
          const int time = frame + tap - kTaps / 2;
          if (time < 0 || time >= input.count()) continue;
          sum += filter_.filter.weights[tap * kWidth + channel] * input.row(time)[channel];
        }
        for (int score = 0; score < kScores; ++score) {
          scores.row(frame)[score] += matrix[score * kWidth + channel] * std::max(sum, 0.0F);
        }
      }
    }
    return scores;
  }

  TimeFilter filter_;
  Linear out_;
  Backend& backend_;
  DeviceWeights weights_;
};

Buffer bytes_of(const std::string& path, size_t missing = 0) {
  const MappedFile file(path);
  Buffer bytes;
  std::copy_n(file.data(), file.size() - missing, bytes.reserve<uint8_t>(file.size() - missing));
  return bytes;
}

std::vector<Frames> encode(Recogniser& recogniser, int repeats) {
  const std::vector<float> signal = probe_signal(recogniser.model().front_end.sample_rate());
  std::vector<float> samples;
  for (; repeats > 0; --repeats) samples.insert(samples.end(), signal.begin(), signal.end());
  Inference inference(recogniser, nullptr);
  return inference.encode(inference.features({{samples.data(), static_cast<int64_t>(samples.size())}}),
                          Settings(recogniser.model(), {}), false);
}

template <class Failure, class Work>
bool throws(const Work& work) {
  try {
    work();
  } catch (const Failure&) {
    return true;
  }
  return false;
}

// The longer clip makes the cache of positions grow, which reads their weights again.
void check_weights_in_memory(Recogniser& mapped, const std::string& path) {
  Recogniser in_memory(GgufFile(bytes_of(path)), mapped.backend());
  for (const int repeats : {1, 1, 4, 1}) {
    expect(relative_error(encode(in_memory, repeats), encode(mapped, repeats)) == 0, "memory equals a mapping");
  }
  expect(throws<ModelError>([&] { GgufFile(bytes_of(path, 100)); }), "truncated bytes are refused");
  expect(throws<ModelError>([] { GgufFile(Buffer{}); }), "no bytes are refused");
}

void check_networks_side_by_side(Recogniser& recogniser) {
  Backend& backend = *recogniser.backend();
  const std::vector<Frames> alone = encode(recogniser, 1);
  Buffer bytes = scorer_file(0);
  auto* const address = bytes.data<uint8_t>();
  const GgufFile file(std::move(bytes));
  // Each network's weights lie where the last one's did.
  for (const unsigned seed : {10, 20, 30}) {
    const Buffer next = scorer_file(seed);
    std::copy_n(next.data<uint8_t>(), next.size(), address);
    Scorer scorer(file, backend);
    auto beside = std::async(backend.threads() > 1 ? std::launch::async : std::launch::deferred,
                             [&] { return encode(recogniser, 1); });
    scorer.check();
    expect(relative_error(beside.get(), alone) == 0, "a recogniser is unchanged by its neighbour");
    scorer.check();
  }
  const std::atomic<bool> cancelled{true};
  expect(throws<Cancelled>([&] { Scorer(file, backend).check(&cancelled); }), "a pass can be cancelled");
  Scorer(file, backend).check();
}

}  // namespace
}  // namespace parakeet

int main(int count, char** arguments) try {
  if (count != 4) return 2;
  parakeet::Recogniser recogniser(arguments[1], arguments[2], std::stoi(arguments[3]));
  parakeet::check_weights_in_memory(recogniser, arguments[1]);
  parakeet::check_networks_side_by_side(recogniser);
#if __has_include(<sys/single_threaded.h>)
  parakeet::expect(recogniser.threads() > 1 || __libc_single_threaded, "one thread starts no other");
#endif
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
