#include "pipeline/recogniser.h"

#include <algorithm>
#include <iomanip>
#include <numeric>

#include "base/errors.h"
#include "pipeline/device_check.h"

namespace parakeet {
namespace {

// A batch of two lengths, so that a device has padding to mask.
std::vector<Frames> encode_probe(Recogniser& recogniser, bool to_head) {
  const std::vector<float> signal = probe_signal(recogniser.model().front_end.sample_rate());
  const auto count = static_cast<int64_t>(signal.size());
  Inference inference(recogniser, nullptr);
  return inference.encode(inference.features({{signal.data(), count}, {signal.data() + count / 2, count / 2}}),
                          Settings(recogniser.model(), {}), to_head);
}

}  // namespace

Recogniser::Recogniser(GgufFile file, const std::string& device, int threads)
    : Recogniser(std::move(file), std::make_shared<Backend>("cpu", threads)) {
  const std::shared_ptr<Backend> cpu = backend_;
  const auto fall_back = [&](const char* cause) {
    attach(cpu);
    warning_ = concat("running on the CPU instead of the GPU: ", cause);
  };
  try {
    attach(std::make_shared<Backend>(device, threads));
  } catch (const std::bad_alloc&) {
    if (device != "auto") throw;
    fall_back("it has too little memory");
  } catch (const std::exception& error) {  // Vulkan throws its own.
    if (device != "auto") throw;
    fall_back(error.what());
  }
}

Recogniser::Recogniser(GgufFile file, std::shared_ptr<Backend> backend) : model_(std::move(file)) {
  attach(std::move(backend));
}

void Recogniser::attach(std::shared_ptr<Backend> backend) {
  weights_ = std::make_unique<DeviceWeights>(nullptr);
  backend_ = std::move(backend);
  if (!backend_->device()) return;
  // A head's large biases could hide a wrong encoder, so both outputs are compared.
  const std::vector<Frames> expected[] = {encode_probe(*this, false), encode_probe(*this, true)};
  weights_ = std::make_unique<DeviceWeights>(backend_->device());
  for (const bool to_head : {false, true}) {
    const double error = relative_error(encode_probe(*this, to_head), expected[to_head]);
    if (!(error <= kLargestDeviceError)) {
      throw OptionError(device_name(), " computes this model wrongly: its relative error against the CPU is ",
                        std::setprecision(2), error);
    }
  }
}

std::vector<Frames> Inference::features(const std::vector<Clip>& clips) {
  return recogniser_.model_.front_end(cpu(), clips);
}

std::vector<Frames> Inference::encode(std::vector<Frames> features, const Settings& settings, bool to_head) {
  const auto length = [&](size_t index) { return recogniser_.model_.encoder->output_length(features[index].count()); };
  // Longest first, so that a device pads little.
  std::vector<size_t> order(features.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](size_t a, size_t b) { return std::pair(-length(a), a) < std::pair(-length(b), b); });

  std::vector<Frames> encoded(features.size());
  for (size_t first = 0, end = 0; first < order.size() && length(order[first]) > 0; first = end) {
    const int longest = length(order[first]);
    std::vector<Frames> pass;
    for (int frames = 0; end < order.size() && length(order[end]) > 0; ++end) {
      frames += recogniser_.weights_->device() ? longest : length(order[end]);
      if (end > first && frames > recogniser_.pass_frames()) break;
      pass.push_back(std::move(features[order[end]]));
    }
    size_t next = first;
    for (Frames& frames : encode_pass(pass, settings, to_head)) encoded[order[next++]] = std::move(frames);
  }
  return encoded;
}

std::vector<Frames> Inference::encode_pass(const std::vector<Frames>& features, const Settings& settings, bool to_head,
                                           EncoderCache* cache) {
  const Model& model = recogniser_.model_;
  const std::unique_ptr<Ops> ops = context_.make_ops(*recogniser_.weights_, model.encoder->most_ops(), features);
  Value output = (*model.encoder)(*ops, features, settings.attention_context, cache);
  if (!to_head) return ops->run(output);
  if (model.prompt) output = (*model.prompt)(*ops, settings.prompt, output);
  const Transducer* transducer = settings.search.transducer;
  return ops->run(ops->linear(transducer ? transducer->encoder_projection() : model.ctc_head.value(), output, nullptr));
}

std::vector<Hypotheses> Inference::decode(const std::vector<FrameSpan>& spans, const Settings& settings) {
  const Profile::Scope scope(cpu().profile(), Stage::kDecoder);
  // Copies share the first prediction, which is then computed once.
  std::vector<Search> searches(spans.size(), Search(settings.search));
  std::vector<Search*> running(searches.size());
  std::iota(running.begin(), running.end(), searches.data());
  Search::run(cpu(), running, spans);
  std::vector<Hypotheses> hypotheses(searches.size());
  std::transform(searches.begin(), searches.end(), hypotheses.begin(), std::mem_fn(&Search::finish));
  return hypotheses;
}

std::vector<Hypotheses> Inference::decode(const std::vector<Frames>& encoded, const Settings& settings) {
  std::vector<FrameSpan> spans;
  spans.reserve(encoded.size());
  for (const Frames& frames : encoded) spans.push_back({frames.row(0), frames.count()});
  return decode(spans, settings);
}

}  // namespace parakeet
