#include <utility>

#include "base/errors.h"
#include "session/feeds.h"

namespace parakeet {

BatchFeed::BatchFeed(Engine& engine, std::shared_ptr<SessionQueue> queue)
    : engine_(engine), scheduler_(engine.scheduler()), queue_(std::move(queue)) {
  scheduler_.attach(queue_);
}

BatchFeed::~BatchFeed() {
  if (!scheduler_.is_inherited()) scheduler_.detach(*queue_);
}

Scheduler& BatchFeed::scheduler() const {
  if (scheduler_.is_inherited()) throw OptionError("a transcription that is under way does not survive a fork");
  return scheduler_;
}

void BatchFeed::begin(const ResumePoint& resume) {
  const Policy& policy = queue_->policy;
  resume_ = resume;
  recording_ = std::make_shared<RecordingState>(RecordingState{Stitcher(engine_.sample_rate(), policy.overlap),
                                                               engine_.to_samples(resume.last_word_end), resume.done});
  if (queue_->options.mode == Mode::kWindows) planner_ = std::make_unique<WindowPlanner>(engine_, policy);
}

void BatchFeed::add(Clip clip) {
  if (planner_) {
    planner_->feed(clip);
    submit_windows(*planner_);
  } else {
    whole_.samples.insert(whole_.samples.end(), clip.samples, clip.samples + clip.count);
    whole_.cut += clip.count;
  }
}

void BatchFeed::end(bool is_whole) {
  if (planner_) {
    planner_->finish();
    return submit_windows(*planner_);
  }
  std::vector<Task> tasks(1);
  Window& window = tasks.front().window = std::exchange(whole_, {});
  if (!is_whole) window.samples = std::vector<float>();  // A single pass over a part is worth nothing.
  window.ends_recording = true;
  tasks.front().recording = recording_;
  scheduler().submit(*queue_, std::move(tasks));
}

// An earlier run's last window is decoded again, so that the next can be joined to it. That run may have cut elsewhere,
// as another version may. So all windows are decoded that can hold a word which it was still keeping back, and the
// words that it gave are left out by their times.
void BatchFeed::submit_windows(WindowPlanner& planner) {
  const int64_t done = engine_.to_samples(resume_.done);
  const int64_t settled =
      std::max(recording_->resumed_at, done - engine_.to_samples(queue_->policy.segments.held_seconds));
  std::vector<Task> tasks;
  for (bool is_last = false; !is_last;) {
    std::optional<Window> window = planner.next();
    if (!window) break;
    is_last = window->ends_recording;
    window->muted = !is_last && (window->cut < done || (window->cut == done && resume_.results > 0));
    --resume_.results;
    if (is_last || window->cut >= std::min(settled, done)) tasks.push_back({std::move(*window), recording_});
  }
  if (!tasks.empty()) scheduler().submit(*queue_, std::move(tasks));
}

std::optional<Outcome> BatchFeed::next(Wait wait, const InterruptCheck& check_interrupt) {
  return scheduler().next(*queue_, wait, check_interrupt);
}

void BatchFeed::cancel() {
  if (!scheduler_.is_inherited()) scheduler_.cancel(*queue_);
}

}  // namespace parakeet
