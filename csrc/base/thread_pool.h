#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace parakeet {

// Shares numbered tasks between the calling thread and some helpers. One caller at a time.
//
// Each thread starts on its own run of consecutive tasks, so a task can prefetch for the next, and then steals from the
// far end of the others' runs. The caller waits for tasks, never for threads: a helper that the system does not
// schedule costs nothing.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return static_cast<int>(runs_.size()); }
  // While this flag is set, `run` throws Cancelled instead of starting a task. It may be null.
  void watch(const std::atomic<bool>* cancelled) { cancelled_ = cancelled; }

  // Calls body(task, thread) for each task below `count`. After an exception the remaining tasks are skipped.
  template <class Body>
  void run(int count, const Body& body) {
    dispatch(count, &body,
             [](const void* context, int task, int thread) { (*static_cast<const Body*>(context))(task, thread); });
  }

 private:
  using Call = void (*)(const void*, int, int);
  using Clock = std::chrono::steady_clock;

  // The unclaimed tasks of one thread: the first in the low half, the end in the high half.
  struct alignas(128) Run {
    std::atomic<uint64_t> bounds{0};
    int claim(bool from_front);
  };

  // A place to wait for a condition: spinning at first, then asleep.
  class Gate {
   public:
    template <class Condition>
    void wait(const Condition& condition);
    void wake();

   private:
    std::atomic<int> sleepers_{0};
    std::mutex mutex_;
    std::condition_variable changed_;
  };

  void dispatch(int count, const void* context, Call call);
  void check_cancelled() const;
  void serve(int thread);
  void drain(int thread);
  void stop();

  std::vector<Run> runs_;
  std::vector<std::thread> helpers_;
  const std::atomic<bool>* cancelled_ = nullptr;
  std::exception_ptr failure_;
  Gate work_posted_;
  Gate work_done_;

  alignas(128) std::atomic<uint64_t> generation_{0};
  const void* context_ = nullptr;
  Call call_ = nullptr;
  std::atomic<bool> failed_{false};
  std::atomic<bool> stopping_{false};
  alignas(128) std::atomic<int> unfinished_{0};
};

}  // namespace parakeet
