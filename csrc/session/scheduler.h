#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "base/platform.h"
#include "session/queue.h"

namespace parakeet {

enum class Wait : uint8_t {
  kForRoom,  // While the session holds as much audio as it can use.
  kForAll,   // Until all audio that can be recognised so far has been.
};

// Is called now and then during a wait, on the waiting thread. It throws to end the wait.
using InterruptCheck = std::function<void()>;

// Shares one recogniser between sessions. One batch runs at a time. Turns alternate between the clips that are
// waiting, which go together, and one of the longer sessions. So a clip never waits for a long recording to end, nor
// the reverse. Streams take turns of their own, so that they never wait for a batch.
class Scheduler {
 public:
  explicit Scheduler(Recogniser& recogniser) : recogniser_(recogniser) {}

  // From before a fork. It can then be neither used nor destroyed.
  bool is_inherited() const { return process_ != process_id(); }

  void attach(std::shared_ptr<SessionQueue> queue);
  // The worker thread ends with the last session.
  void detach(SessionQueue& queue);
  void submit(SessionQueue& queue, std::vector<Task> tasks);
  // Nothing once there is no reason to wait. Throws Cancelled.
  std::optional<Outcome> next(SessionQueue& queue, Wait wait, const InterruptCheck& check_interrupt);
  void cancel(SessionQueue& queue);
  StageSeconds stage_seconds(const SessionQueue& queue);

  // Holds up other streams for its lifetime. They get their turns in the order in which they asked.
  class LiveTurn {
   public:
    explicit LiveTurn(Scheduler& scheduler);
    ~LiveTurn();
    LiveTurn(const LiveTurn&) = delete;
    LiveTurn& operator=(const LiveTurn&) = delete;

   private:
    Scheduler& scheduler_;
  };

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Queues = std::list<std::shared_ptr<SessionQueue>>;

  struct Turn {
    std::vector<Task> tasks;
    std::vector<std::shared_ptr<SessionQueue>> owners;  // Of each task.
    int64_t samples = 0;
  };

  int64_t cost(const SessionQueue& queue, const Task& task) const;
  int64_t batch_samples(const SessionQueue& queue) const;
  int64_t shared_turn_samples(const SessionQueue& queue) const;
  bool is_full(const SessionQueue& queue) const;
  bool is_waiting_clip(const SessionQueue& queue) const;
  bool can_start_turn() const;
  void take(const std::shared_ptr<SessionQueue>& queue, int64_t most, Turn& turn);
  void take_turn(Turn& turn);
  void run_turn(Lock& lock);
  bool is_new(const Task& task, const Result& result) const;
  void deliver(SessionQueue& queue, const Task& task, Outcome outcome);
  void work();

  Recogniser& recogniser_;
  const int64_t process_ = process_id();
  std::mutex mutex_;
  std::condition_variable work_submitted_;
  std::condition_variable turn_ended_;
  std::thread worker_;
  Queues queues_;  // The next in turn comes first.
  bool is_busy_ = false;
  std::atomic<bool> turn_cancelled_{false};
  int64_t clip_credit_ = 0;  // Samples of clips that may go before the next long turn.

  std::condition_variable live_turn_ended_;
  uint64_t live_tickets_ = 0;
  uint64_t live_served_ = 0;
};

}  // namespace parakeet
