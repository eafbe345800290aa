#include "session/batch.h"

#include <algorithm>

#include "base/errors.h"
#include "pipeline/spelling.h"
#include "pipeline/window_decoder.h"

namespace parakeet {
namespace {

// Some consecutive tasks, with their windows side by side.
class Batch {
 public:
  Batch(Recogniser& recogniser, const SessionQueue& queue, Task* first, Task* end)
      : recogniser_(recogniser), mode_(queue.options.mode), settings_(queue.settings), tasks_(first) {
    windows_.reserve(end - first);
    for (Task* task = first; task != end; ++task) windows_.push_back(std::move(task->window));
  }
  ~Batch() {
    for (size_t index = 0; index < windows_.size(); ++index) tasks_[index].window = std::move(windows_[index]);
  }
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  std::vector<Result> run(Inference& inference) {
    if (mode_ == Mode::kWindows) return stitch(WindowDecoder(recogniser_, inference, settings_).decode(windows_));
    std::vector<Frames> features = inference.features(clips_of(windows_));
    // Before the encoder's peak of memory. One recording is never tried again.
    if (windows_.size() == 1) windows_.front().samples = std::vector<float>();
    std::vector<Frames> encoded = inference.encode(std::move(features), settings_, mode_ == Mode::kSinglePass);
    return mode_ == Mode::kSinglePass ? as_nemo(inference.decode(encoded, settings_)) : embeddings(encoded);
  }

 private:
  Result begin_result(size_t index, const std::string& detected_language) const {
    Result result;
    result.done = static_cast<double>(windows_[index].cut) / recogniser_.sample_rate();
    result.ends_recording = windows_[index].ends_recording;
    result.language = settings_.language.empty() ? detected_language : settings_.language;
    return result;
  }

  std::vector<Result> stitch(std::vector<WindowResult> decoded) const {
    std::vector<Result> results;
    // The recordings change only once nothing can fail.
    std::vector<Stitcher> stitchers;
    for (size_t index = 0; index < decoded.size(); ++index) {
      const RecordingState& recording = *tasks_[index].recording;
      const bool continues = index > 0 && tasks_[index - 1].recording.get() == &recording;
      const Stitcher before = continues ? stitchers.back() : recording.stitcher;
      const auto final_words = [&](Stitcher& stitcher, Words& words) {
        return words_from(recording.resumed_at, stitcher.add(windows_[index], std::move(words)));
      };
      WindowResult& window = decoded[index];
      Result& result = results.emplace_back(begin_result(index, window.language));
      result.done = std::max(result.done, recording.resumed_done);
      result.last_marker = window.last_marker;
      result.add_words(final_words(stitchers.emplace_back(before), window.words), recogniser_.sample_rate());
      if (settings_.search.beam_size > 1) result.add_alternative(result.text, window.score);
      for (WindowResult::Other& other : window.others) {
        Stitcher stitcher = before;
        result.add_alternative(joined_text(final_words(stitcher, other.words)), other.score);
      }
    }
    for (size_t index = 0; index < stitchers.size(); ++index)
      tasks_[index].recording->stitcher = std::move(stitchers[index]);
    return results;
  }

  std::vector<Result> as_nemo(const std::vector<Hypotheses>& decoded) const {
    const Model& model = recogniser_.model();
    std::vector<Result> results;
    for (const Hypotheses& hypotheses : decoded) {
      Result result = begin_result(results.size(), tagged_language(model, hypotheses.front().emissions));
      for (const Hypothesis& hypothesis : hypotheses) {
        Words words = nemo_words(settings_.search, hypothesis.emissions);
        const std::string plain = joined_text(words);
        respell(settings_.search.hotwords, words);
        const std::string text =
            joined_text(words) == plain ? nemo_text(model, hypothesis.emissions) : joined_text(words);
        if (&hypothesis == hypotheses.data()) {
          result.add_words(words, recogniser_.sample_rate());
          result.text = text;
        }
        if (settings_.search.beam_size > 1) result.add_alternative(text, hypothesis.score);
      }
      results.push_back(std::move(result));
    }
    return results;
  }

  std::vector<Result> embeddings(std::vector<Frames>& encoded) const {
    std::vector<Result> results;
    for (Frames& frames : encoded) {
      if (frames.count() == 0) frames = Frames(0, recogniser_.model().encoder->width());
      results.push_back(begin_result(results.size(), ""));
      results.back().embedding = std::make_shared<Frames>(std::move(frames));
    }
    return results;
  }

  Recogniser& recogniser_;
  Mode mode_;
  const Settings& settings_;
  Task* tasks_;
  std::vector<Window> windows_;
};

}  // namespace

std::vector<Outcome> run_batch(Recogniser& recogniser, const SessionQueue& queue, std::vector<Task>& tasks,
                               const std::atomic<bool>& cancelled, StageSeconds& stage_seconds) {
  std::vector<Outcome> outcomes(tasks.size());
  const auto attempt = [&](size_t first, size_t end) {
    try {
      Inference inference(recogniser, &cancelled);
      std::vector<Result> results = Batch(recogniser, queue, tasks.data() + first, tasks.data() + end).run(inference);
      std::move(results.begin(), results.end(), outcomes.data() + first);
      inference.cpu().profile().add_to(stage_seconds);
      return true;
    } catch (...) {
      std::fill(outcomes.data() + first, outcomes.data() + end, std::current_exception());
      return false;
    }
  };
  if (attempt(0, tasks.size()) || tasks.front().recording == tasks.back().recording) return outcomes;
  for (size_t first = 0, end = 0; first < tasks.size() && !cancelled; first = end) {
    while (end < tasks.size() && tasks[end].recording == tasks[first].recording) ++end;
    attempt(first, end);
  }
  return outcomes;
}

}  // namespace parakeet
