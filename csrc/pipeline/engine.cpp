#include "pipeline/engine.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "base/errors.h"
#include "ops/stock_ops.h"

namespace parakeet {
namespace {

// Beyond this many, waiting for each other costs threads more than they add.
constexpr int kMostDefaultThreads = 16;
constexpr int kLongestGlobalAttention = 8192;
constexpr int kLocalContext = 128;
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
    call.encode(call.features({{silence.data(), model_.frame_samples()}}), head_named(""), std::nullopt);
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

std::vector<std::string> Engine::head_names() const {
  std::vector<std::string> names;
  if (model_.transducer) names.emplace_back(model_.transducer->durations().empty() ? "rnnt" : "tdt");
  if (model_.ctc_head) names.emplace_back("ctc");
  return names;
}

Head Engine::head_named(const std::string& name) const {
  std::string offered;
  for (const std::string& head : head_names()) {
    if (name.empty() || name == head) return head == "ctc" ? Head::kCtc : Head::kTransducer;
    offered += concat(offered.empty() ? "" : ", ", head);
  }
  throw OptionError("this model has no '", name, "' decoder; it has: ", offered);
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

Call::Call(Engine& engine, const std::atomic<bool>* cancelled) : engine_(engine), workspace_(engine.take_workspace()) {
  workspace_->cpu.pool().watch(cancelled);
  profile().restart();
}

Call::~Call() { engine_.keep_workspace(std::move(workspace_)); }

Profile& Call::profile() { return workspace_->cpu.profile(); }

std::vector<Frames> Call::features(const std::vector<Clip>& clips) {
  return engine_.model_.front_end(workspace_->cpu, clips);
}

std::vector<Frames> Call::encode(std::vector<Frames> features, Head head, std::optional<int> context) {
  const auto length = [&](size_t index) {
    return divide_up(features[index].count(), engine_.model_.encoder.subsampling_factor());
  };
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
    Band band = kGlobalAttention;
    if (context || longest > kLongestGlobalAttention) {
      band.left = band.right = std::min(context.value_or(kLocalContext), band.left);
    }
    size_t next = first;
    for (Frames& frames : encode_pass(pass, head, band)) encoded[order[next++]] = std::move(frames);
  }
  return encoded;
}

std::vector<Frames> Call::encode_pass(const std::vector<Frames>& features, Head head, Band band) {
  const Model& model = engine_.model_;
  const int most_ops = model.encoder.most_ops();
  const std::unique_ptr<Ops> ops = engine_.device_
                                       ? make_stock_ops(workspace_->cpu, *engine_.device_, most_ops, features)
                                       : make_fused_ops(workspace_->cpu, workspace_->memory, most_ops);
  Value output = model.encoder(*ops, features, band);
  if (head == Head::kCtc) output = ops->linear(model.ctc_head.value(), output, nullptr);
  if (head == Head::kTransducer) output = ops->linear(model.transducer.value().encoder_projection(), output, nullptr);
  return ops->run(output);
}

std::vector<Emissions> Call::decode(const std::vector<Frames>& encoded, Head head) {
  const Profile::Scope scope(profile(), Stage::kDecoder);
  if (head == Head::kTransducer) return decode_transducer(workspace_->cpu, engine_.model_.transducer.value(), encoded);
  std::vector<Emissions> emissions;
  emissions.reserve(encoded.size());
  for (const Frames& logits : encoded) emissions.push_back(decode_ctc(workspace_->cpu, logits));
  return emissions;
}

}  // namespace parakeet
