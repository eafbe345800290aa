#include "pipeline/transcriber.h"

#include <algorithm>
#include <utility>

#include "pipeline/listener.h"
#include "pipeline/spelling.h"

namespace parakeet {
namespace {

// The decoder steps through all of a batch's windows at once, so a batch holds several encoder passes.
constexpr int kPassesPerBatch = 2;
constexpr int kLeastFramesPerWindow = 16;  // What an empty window counts for, so that the queue stays bounded.
constexpr double kSeamTolerance = 0.32;

int64_t queue_cost(const Engine& engine, const Window& window) {
  return std::max<int64_t>(window.clip().count, int64_t{kLeastFramesPerWindow} * engine.model().frame_samples());
}

}  // namespace

Transcriber::Transcriber(Engine& engine, const Request& request, bool single_pass, const WindowRules& rules)
    : engine_(engine), settings_(engine.model(), request), single_pass_(single_pass), rules_(rules) {}

void Transcriber::feed(Clip block) {
  check_samples(engine_, block, fed_);
  fed_ += block.count;
  if (single_pass_) {
    whole_recording_.insert(whole_recording_.end(), block.samples, block.samples + block.count);
    return;
  }
  WindowPlanner& planner = planner_ ? *planner_ : planner_.emplace(engine_, rules_);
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
  batch.is_one_recording = single_pass_ && batch.windows.size() == 1;
  return batch;
}

std::vector<Passage> Transcriber::run(Batch& batch) {
  std::vector<Window> windows = std::move(batch.windows);
  Call call(engine_, &cancelled_);
  std::vector<Passage> passages = single_pass_ ? run_single_passes(call, windows) : run_windows(call, windows);
  call.cpu().profile().add_to(stage_seconds_);
  return passages;
}

std::vector<Passage> Transcriber::run_single_passes(Call& call, std::vector<Window>& windows) const {
  std::vector<Frames> features = call.features(clips_of(windows));
  for (Window& window : windows) window.samples = std::vector<float>();  // Before the encoder's peak of memory.
  std::vector<Passage> passages;
  const Model& model = engine_.model();
  const Hotwords& hotwords = settings_.search.hotwords;
  for (const Readings& readings : call.decode(call.encode(std::move(features), settings_), settings_)) {
    Passage passage = begin_passage(windows[passages.size()], tagged_language(model, readings.front().emissions));
    for (const Reading& reading : readings) {
      Words words = nemo_words(settings_.search, reading.emissions);
      const std::string heard = joined_text(words);
      respell(hotwords, words);
      const std::string text = joined_text(words) == heard ? nemo_text(model, reading.emissions) : joined_text(words);
      if (&reading == readings.data()) {
        passage.text = text;
        passage.words = std::move(words);
      }
      offer(passage, text, reading.score);
    }
    passages.push_back(std::move(passage));
  }
  return passages;
}

std::vector<Passage> Transcriber::run_windows(Call& call, const std::vector<Window>& windows) {
  // Looking ahead costs a file no delay, and makes fewer errors.
  Settings settings = settings_;
  if (!settings.attention_context) settings.attention_context = engine_.model().encoder->widest_band();
  std::vector<Hearing> hearings = Listener(engine_, call, settings, rules_).hear(windows);
  std::vector<Passage> passages;
  for (size_t index = 0; index < windows.size(); ++index) {
    const Window& window = windows[index];
    Hearing& hearing = hearings[index];
    Stitcher& stitcher = stitcher_ ? *stitcher_ : stitcher_.emplace(to_samples(engine_, kSeamTolerance));
    const Stitcher before = stitcher;
    Passage passage = begin_passage(window, hearing.language);
    passage.words = stitcher.add(window, std::move(hearing.words));
    passage.text = joined_text(passage.words);
    offer(passage, passage.text, hearing.score);
    for (Hearing::Other& other : hearing.others) {
      offer(passage, joined_text(Stitcher(before).add(window, std::move(other.words))), other.score);
    }
    if (window.ends_recording) stitcher_.reset();
    if (!window.muted) passages.push_back(std::move(passage));
  }
  return passages;
}

Passage Transcriber::begin_passage(const Window& window, const std::string& language) const {
  return {"", {}, window.cut, window.ends_recording, settings_.language.empty() ? language : settings_.language};
}

// Different tokens can spell the same text.
void Transcriber::offer(Passage& passage, std::string text, double score) const {
  std::vector<Alternative>& known = passage.alternatives;
  if (settings_.search.beam_size == 1) return;
  if (std::none_of(known.begin(), known.end(), [&](const Alternative& other) { return other.text == text; })) {
    known.push_back({std::move(text), score});
  }
}

Frames Transcriber::embed(Clip clip) {
  check_samples(engine_, clip, 0);
  Call call(engine_, &cancelled_);
  std::vector<Frames> encoded = call.encode(call.features({clip}), settings_, false);
  return encoded.front().count() > 0 ? std::move(encoded.front()) : Frames(0, engine_.model().encoder->width());
}

}  // namespace parakeet
