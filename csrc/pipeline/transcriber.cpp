#include "pipeline/transcriber.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <utility>

#include "base/errors.h"
#include "pipeline/listener.h"

namespace parakeet {
namespace {

// The decoder steps through all of a batch's windows at once, so a batch holds several encoder passes.
constexpr int kPassesPerBatch = 3;
constexpr int kLeastFramesPerWindow = 16;  // What an empty window counts for, so that the queue stays bounded.
constexpr int kSeamToleranceFrames = 4;
constexpr float kLargestSample = 1e12F;  // Its power still fits a float.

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

int64_t queue_cost(const Engine& engine, const Window& window) {
  return std::max<int64_t>(window.clip().count, int64_t{kLeastFramesPerWindow} * engine.model().frame_samples());
}

}  // namespace

Transcriber::Transcriber(Engine& engine, const TranscriberOptions& options)
    : engine_(engine), options_(options), head_(engine.head_named(options.decoder)) {
  const int context = options.attention_context.value_or(1);
  if (context < 1) throw OptionError("attention_context is ", context, ", but must be at least 1");
}

void Transcriber::feed(Clip block) {
  check_samples(engine_, block, fed_);
  fed_ += block.count;
  if (options_.single_pass) {
    whole_recording_.insert(whole_recording_.end(), block.samples, block.samples + block.count);
    return;
  }
  WindowPlanner& planner = planner_ ? *planner_ : planner_.emplace(engine_, options_.rules);
  planner.feed(block);
  while (std::optional<Window> window = planner.next()) enqueue(std::move(*window));
}

void Transcriber::end_recording() {
  Window last;
  last.samples = std::exchange(whole_recording_, {});
  last.cut = std::exchange(fed_, 0);
  last.ends_recording = true;
  if (planner_) {
    WindowPlanner& planner = *planner_;
    planner.finish();
    for (last = planner.next().value(); !last.ends_recording; last = planner.next().value()) enqueue(std::move(last));
    planner_.reset();
  }
  enqueue(std::move(last));
  passages_to_skip_ = 0;
}

void Transcriber::abandon_recording() {
  whole_recording_ = std::vector<float>();
  end_recording();
}

void Transcriber::enqueue(Window window) {
  if (passages_to_skip_ > 0 && !window.ends_recording) {
    if (--passages_to_skip_ > 0) return;
    window.muted = true;
  }
  queued_samples_ += queue_cost(engine_, window);
  queue_.push_back(std::move(window));
}

int64_t Transcriber::batch_samples() const {
  return int64_t{kPassesPerBatch} * engine_.pass_frames() * engine_.model().frame_samples();
}

bool Transcriber::has_full_batch() const { return queued_samples_ >= batch_samples(); }

Batch Transcriber::take_batch() {
  Batch batch;
  // Batches start small and grow, so that the first words come soon.
  const int64_t most = std::clamp<int64_t>(2 * taken_samples_, 1, batch_samples());
  for (int64_t taken = 0; !queue_.empty() && taken < most; queue_.pop_front()) {
    const int64_t cost = queue_cost(engine_, queue_.front());
    if (taken > 0 && cost > batch_samples()) break;
    taken += cost;
    taken_samples_ += cost;
    queued_samples_ -= cost;
    batch.windows.push_back(std::move(queue_.front()));
  }
  batch.is_one_recording = options_.single_pass && batch.windows.size() == 1;
  return batch;
}

std::vector<Passage> Transcriber::run(Batch& batch) {
  std::vector<Window> windows = std::move(batch.windows);
  Call call(engine_, &cancelled_);
  std::vector<Passage> passages = options_.single_pass ? run_single_passes(call, windows) : run_windows(call, windows);
  call.profile().add_to(stage_seconds_);
  return passages;
}

std::vector<Passage> Transcriber::run_single_passes(Call& call, std::vector<Window>& windows) const {
  std::vector<Frames> features = call.features(clips_of(windows));
  for (Window& window : windows) window.samples = std::vector<float>();  // Before the encoder's peak of memory.
  std::vector<Passage> passages;
  for (const Emissions& emissions :
       call.decode(call.encode(std::move(features), head_, options_.attention_context), head_)) {
    Words words = nemo_words(engine_.model(), head_, emissions);
    std::string text = nemo_text(engine_.model(), words);
    passages.push_back({std::move(text), std::move(words), windows[passages.size()].cut, true});
  }
  return passages;
}

std::vector<Passage> Transcriber::run_windows(Call& call, const std::vector<Window>& windows) {
  std::vector<Words> heard = Listener(engine_, call, head_, options_.attention_context, options_.rules).hear(windows);
  std::vector<Passage> passages;
  for (size_t index = 0; index < windows.size(); ++index) {
    const Window& window = windows[index];
    if (!stitcher_) stitcher_.emplace(int64_t{kSeamToleranceFrames} * engine_.model().frame_samples());
    Passage passage{"", stitcher_->add(window, std::move(heard[index])), window.cut, window.ends_recording};
    for (const Word& word : passage.words) passage.text += (passage.text.empty() ? "" : " ") + word.text;
    if (window.ends_recording) stitcher_.reset();
    if (!window.muted) passages.push_back(std::move(passage));
  }
  return passages;
}

Frames Transcriber::embed(Clip clip) {
  check_samples(engine_, clip, 0);
  Call call(engine_, &cancelled_);
  std::vector<Frames> encoded = call.encode(call.features({clip}), Head::kNone, options_.attention_context);
  return encoded.front().count() > 0 ? std::move(encoded.front()) : Frames(0, engine_.model().encoder.width());
}

}  // namespace parakeet
