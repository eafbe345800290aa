#include "pipeline/engine.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <numeric>
#include <tuple>

#include "base/errors.h"
#include "ops/stock_ops.h"

namespace parakeet {
namespace {

constexpr int kDevicePassFrames = 8192;
// What ordinary windows need stays allocated between calls. What a long single pass needed does not.
constexpr size_t kMostIdleBytes = size_t{32} << 20;

int checked_threads(int threads) {
  if (threads < 0 || threads > kMostThreads) throw OptionError("threads is ", threads, ", outside 1 to ", kMostThreads);
  return threads == 0 ? std::min(usable_processors(), kMostDefaultThreads) : threads;
}

}  // namespace

struct Engine::Workspace {
  Workspace(const Kernels& kernels, int threads) : cpu(kernels, threads) {}

  // The threads of a workspace from before a fork are gone, so it can be neither used nor destroyed.
  static std::unique_ptr<Workspace> adopt(Workspace* idle) {
    return std::unique_ptr<Workspace>(idle && idle->process == process_id() ? idle : nullptr);
  }

  Cpu cpu;
  FusedMemory memory;
  int64_t process = process_id();
};

Engine::Engine(const std::string& path, const std::string& device, int threads)
    : model_(path), kernels_(select_kernels()), threads_(checked_threads(threads)), device_(Device::open(device)) {
  if (!device_) return;
  // A first pass uploads the weights, so that a device too small for them fails here.
  const std::vector<float> silence(model_.frame_samples());
  try {
    Call call(*this, nullptr);
    call.encode(call.features({{silence.data(), model_.frame_samples()}}), Settings(model_, {}));
  } catch (...) {
    drop_workspaces();
    throw;
  }
}

Engine::~Engine() {
  drop_workspaces();
  if (device_ && device_->is_inherited()) std::ignore = device_.release();
}

void Engine::drop_workspaces() {
  for (auto& slot : idle_) Workspace::adopt(slot.exchange(nullptr));
}

int Engine::pass_frames() const { return device_ ? kDevicePassFrames : kRowBlock; }

std::unique_ptr<Engine::Workspace> Engine::take_workspace() {
  for (auto& slot : idle_) {
    if (auto workspace = Workspace::adopt(slot.exchange(nullptr))) return workspace;
  }
  return std::make_unique<Workspace>(kernels_, threads_);
}

void Engine::keep_workspace(std::unique_ptr<Workspace> workspace) {
  if (workspace->memory.runner.held_bytes() > kMostIdleBytes) return;
  Workspace* kept = workspace.release();
  for (auto& slot : idle_) {
    if (Workspace* empty = nullptr; slot.compare_exchange_strong(empty, kept)) return;
  }
  workspace.reset(kept);
}

void check_samples(const Engine& engine, Clip block, int64_t position) {
  const auto is_bad = [](float sample) { return !(std::abs(sample) <= kLargestSample); };
  const float* end = block.samples + block.count;
  // Counting vectorises, and finding does not.
  if (std::count_if(block.samples, end, is_bad) == 0) return;
  const float* bad = std::find_if(block.samples, end, is_bad);
  const double seconds = static_cast<double>(position + (bad - block.samples)) / engine.model().front_end.sample_rate();
  throw AudioError(std::isnan(*bad) ? "a NaN" : "an infinite or absurdly large", " sample at ", std::fixed,
                   std::setprecision(2), seconds, " s");
}

Call::Call(Engine& engine, const std::atomic<bool>* cancelled) : engine_(engine), workspace_(engine.take_workspace()) {
  workspace_->cpu.pool().watch(cancelled);
  cpu().profile().restart();
}

Call::~Call() { engine_.keep_workspace(std::move(workspace_)); }

Cpu& Call::cpu() { return workspace_->cpu; }

std::vector<Frames> Call::features(const std::vector<Clip>& clips) {
  return engine_.model_.front_end(workspace_->cpu, clips);
}

std::vector<Frames> Call::encode(std::vector<Frames> features, const Settings& settings, bool to_head) {
  const auto length = [&](size_t index) { return engine_.model_.encoder->output_length(features[index].count()); };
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
      frames += engine_.device_ ? longest : length(order[end]);
      if (end > first && frames > engine_.pass_frames()) break;
      pass.push_back(std::move(features[order[end]]));
    }
    size_t next = first;
    for (Frames& frames : encode_pass(pass, settings, to_head)) encoded[order[next++]] = std::move(frames);
  }
  return encoded;
}

std::vector<Frames> Call::encode_pass(const std::vector<Frames>& features, const Settings& settings, bool to_head,
                                      EncoderCache* cache) {
  const Model& model = engine_.model_;
  const int most_ops = model.encoder->most_ops();
  const std::unique_ptr<Ops> ops = engine_.device_ ? make_stock_ops(cpu(), *engine_.device_, most_ops, features)
                                                   : make_fused_ops(cpu(), workspace_->memory, most_ops);
  Value output = (*model.encoder)(*ops, features, settings.attention_context, cache);
  if (!to_head) return ops->run(output);
  if (model.prompt) output = (*model.prompt)(*ops, settings.prompt, output);
  const Transducer* transducer = settings.search.transducer;
  return ops->run(ops->linear(transducer ? transducer->encoder_projection() : model.ctc_head.value(), output, nullptr));
}

std::vector<Readings> Call::decode(const std::vector<FrameSpan>& spans, const Settings& settings) {
  const Profile::Scope scope(cpu().profile(), Stage::kDecoder);
  // Copies share the first prediction, which is then computed once.
  std::vector<Search> searches(spans.size(), Search(settings.search));
  std::vector<Search*> running(searches.size());
  std::iota(running.begin(), running.end(), searches.data());
  Search::run(cpu(), running, spans);
  std::vector<Readings> readings(searches.size());
  std::transform(searches.begin(), searches.end(), readings.begin(), std::mem_fn(&Search::finish));
  return readings;
}

std::vector<Readings> Call::decode(const std::vector<Frames>& encoded, const Settings& settings) {
  std::vector<FrameSpan> spans;
  spans.reserve(encoded.size());
  for (const Frames& frames : encoded) spans.push_back({frames.row(0), frames.count()});
  return decode(spans, settings);
}

}  // namespace parakeet
