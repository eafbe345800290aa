#pragma once

#include <deque>

#include "pipeline/seams.h"

namespace parakeet {

struct Alternative {
  std::string text;
  double score;
};

// What one window adds to its recording.
struct Passage {
  std::string text;
  Words words;
  int64_t done;  // Samples of the recording that are dealt with.
  bool ends_recording;
  std::string language;
  std::vector<Alternative> alternatives{};  // From a beam. The first is the text itself.
};

struct Batch {
  std::vector<Window> windows;
  bool is_one_recording = false;  // Whole, so that a failure concerns no other.
};

// The one pipeline: recordings go in block by block, one after another, and passages come out in order.
// One thread may `run` batches, in the order in which they were taken, while another calls the rest.
class Transcriber {
 public:
  Transcriber(Engine& engine, const Request& request, bool single_pass = false, const WindowRules& rules = {});

  const Settings& settings() const { return settings_; }
  int sample_rate() const { return engine_.model().front_end.sample_rate(); }

  // Leaves out the first passages of the next recording, which an earlier run has given.
  void skip_passages(int count) { passages_to_skip_ = count; }
  void feed(Clip block);
  void end_recording();
  // The same after a failure. A single pass then has nothing worth hearing.
  void abandon_recording();

  bool has_work() const { return !queue_.empty(); }
  bool has_full_batch() const;
  Batch take_batch();

  std::vector<Passage> run(Batch& batch);
  // The encoder's output for a whole clip.
  Frames embed(Clip clip);
  // Makes `run` and `embed` throw soon. Any thread may call it.
  void cancel() { cancelled_ = true; }
  const StageSeconds& stage_seconds() const { return stage_seconds_; }

 private:
  void enqueue(Window window);
  int64_t batch_samples() const;
  Passage begin_passage(const Window& window, const std::string& language) const;
  void offer(Passage& passage, std::string text, double score) const;
  std::vector<Passage> run_single_passes(Call& call, std::vector<Window>& windows) const;
  std::vector<Passage> run_windows(Call& call, const std::vector<Window>& windows);

  Engine& engine_;
  const Settings settings_;
  const bool single_pass_;
  const WindowRules rules_;
  std::atomic<bool> cancelled_{false};

  std::optional<WindowPlanner> planner_;
  std::vector<float> whole_recording_;
  int64_t fed_ = 0;
  int passages_to_skip_ = 0;
  std::deque<Window> queue_;
  int64_t queued_samples_ = 0;
  int64_t taken_samples_ = 0;

  std::optional<Stitcher> stitcher_;
  StageSeconds stage_seconds_{};
};

}  // namespace parakeet
