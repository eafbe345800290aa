#include "base/thread_pool.h"

#include <utility>

#include "base/errors.h"
#include "base/platform.h"

namespace parakeet {
namespace {

constexpr std::chrono::microseconds kSpinTime{20};
constexpr std::chrono::microseconds kYieldTime{300};

}  // namespace

int ThreadPool::Run::claim(bool from_front) {
  uint64_t seen = bounds.load(std::memory_order_relaxed);
  while (true) {
    const auto first = static_cast<int>(seen & UINT32_MAX);
    const auto end = static_cast<int>(seen >> 32);
    if (first >= end) return -1;
    const uint64_t rest = from_front ? seen + 1 : seen - (uint64_t{1} << 32);
    if (bounds.compare_exchange_weak(seen, rest, std::memory_order_acquire)) return from_front ? first : end - 1;
  }
}

template <class Condition>
void ThreadPool::Gate::wait(const Condition& condition) {
  const auto start = Clock::now();
  while (!condition()) {
    const auto waited = Clock::now() - start;
    if (waited < kSpinTime) {
      spin_pause();
    } else if (waited < kYieldTime) {
      std::this_thread::yield();
    } else {
      std::unique_lock lock(mutex_);
      ++sleepers_;
      changed_.wait(lock, condition);
      --sleepers_;
    }
  }
}

void ThreadPool::Gate::wake() {
  if (sleepers_ == 0) return;
  const std::scoped_lock lock(mutex_);
  changed_.notify_all();
}

ThreadPool::ThreadPool(int threads) : runs_(threads) {
  helpers_.reserve(threads);
  try {
    for (int thread = 1; thread < threads; ++thread)
      helpers_.push_back(start_thread([this, thread] { serve(thread); }));
  } catch (const std::exception&) {
    stop();
    throw std::bad_alloc();  // No room for another stack.
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  ++generation_;
  work_posted_.wake();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadPool::check_cancelled() const {
  if (cancelled_ && cancelled_->load(std::memory_order_relaxed)) throw Cancelled();
}

void ThreadPool::dispatch(int count, const void* context, Call call) {
  if (count <= 1 || helpers_.empty()) {
    for (int task = 0; task < count; ++task) {
      check_cancelled();
      call(context, task, 0);
    }
    return;
  }
  context_ = context;
  call_ = call;
  unfinished_.store(count, std::memory_order_relaxed);
  const auto boundary = [&](uint64_t thread) { return (thread * count + size() - 1) / size(); };
  for (int thread = 0; thread < size(); ++thread) {
    runs_[thread].bounds.store(boundary(thread) | boundary(thread + 1) << 32, std::memory_order_release);
  }
  ++generation_;
  work_posted_.wake();
  drain(0);
  work_done_.wait([this] { return unfinished_ == 0; });
  if (failed_) {
    failed_ = false;
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

void ThreadPool::serve(int thread) {
  uint64_t seen = 0;
  while (!stopping_) {
    work_posted_.wait([&] { return generation_ != seen || stopping_; });
    seen = generation_;
    drain(thread);
  }
}

// A claimed task keeps its job alive, so the job is read only after a claim.
void ThreadPool::drain(int thread) {
  int finished = 0;
  for (int offset = 0; offset < size(); ++offset) {
    Run& run = runs_[(thread + offset) % size()];
    for (int task = run.claim(offset == 0); task >= 0; task = run.claim(offset == 0)) {
      ++finished;
      if (failed_.load(std::memory_order_relaxed)) continue;
      try {
        check_cancelled();
        call_(context_, task, thread);
      } catch (...) {
        if (!failed_.exchange(true)) failure_ = std::current_exception();
      }
    }
  }
  if (finished > 0 && unfinished_.fetch_sub(finished) == finished && thread != 0) work_done_.wake();
}

}  // namespace parakeet
