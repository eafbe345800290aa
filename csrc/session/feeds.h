// What a session does with its mono samples, in the two ways that there are.
#pragma once

#include "session/engine.h"
#include "stream/stream.h"

namespace parakeet {

class Feed {
 public:
  virtual ~Feed() = default;

  virtual void begin(const ResumePoint& resume) = 0;
  virtual void add(Clip clip) = 0;
  // After a failure the recording is not whole.
  virtual void end(bool is_whole) = 0;
  virtual std::optional<Outcome> next(Wait wait, const InterruptCheck& check_interrupt) = 0;
  virtual void cancel() = 0;
};

// Cuts recordings into windows, or keeps them whole, and queues those for the scheduler.
class BatchFeed final : public Feed {
 public:
  BatchFeed(Engine& engine, std::shared_ptr<SessionQueue> queue);
  ~BatchFeed() override;
  BatchFeed(const BatchFeed&) = delete;
  BatchFeed& operator=(const BatchFeed&) = delete;

  void begin(const ResumePoint& resume) override;
  void add(Clip clip) override;
  void end(bool is_whole) override;
  std::optional<Outcome> next(Wait wait, const InterruptCheck& check_interrupt) override;
  void cancel() override;

 private:
  Scheduler& scheduler() const;
  void submit_windows(WindowPlanner& planner);

  Engine& engine_;
  Scheduler& scheduler_;
  std::shared_ptr<SessionQueue> queue_;
  std::shared_ptr<RecordingState> recording_;
  ResumePoint resume_;
  std::unique_ptr<WindowPlanner> planner_;  // Without one, the whole recording is one window.
  Window whole_;
};

// Recognises at once, on the caller's thread. Results that have not been polled grow into one.
class LiveFeed final : public Feed {
 public:
  LiveFeed(Engine& engine, const SessionQueue& queue);

  void begin(const ResumePoint& resume) override;
  void add(Clip clip) override;
  void end(bool is_whole) override;
  std::optional<Outcome> next(Wait wait, const InterruptCheck& check_interrupt) override;
  void cancel() override { is_cancelled_ = true; }

 private:
  template <class Step>
  void run(bool is_last, const Step& step);

  Engine& engine_;
  const SessionQueue& queue_;
  std::unique_ptr<Stream> stream_;  // Null after a failure, which leaves its caches in no known state.
  ResumePoint resume_;
  std::deque<Result> results_;
  std::atomic<bool> is_cancelled_{false};
};

}  // namespace parakeet
