#include "session/scheduler.h"

#include <algorithm>
#include <chrono>

#include "base/errors.h"
#include "session/batch.h"

namespace parakeet {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kInterruptPeriod{20};

}  // namespace

void Scheduler::attach(std::shared_ptr<SessionQueue> queue) {
  const Lock lock(mutex_);
  queues_.push_back(std::move(queue));
}

void Scheduler::detach(SessionQueue& queue) {
  cancel(queue);
  Lock lock(mutex_);
  queues_.remove_if([&](const auto& known) { return known.get() == &queue; });
  if (!queues_.empty() || !worker_.joinable()) return;
  std::thread worker = std::move(worker_);
  lock.unlock();
  work_submitted_.notify_all();
  worker.join();
}

void Scheduler::submit(SessionQueue& queue, std::vector<Task> tasks) {
  const Lock lock(mutex_);
  for (Task& task : tasks) {
    if (queue.is_cancelled || task.recording->has_failed) continue;
    const int64_t samples = cost(queue, task);
    queue.tasks.push_back(std::move(task));
    queue.submitted_samples += samples;
  }
  try {
    if (queue.options.use_worker && !worker_.joinable()) worker_ = start_thread([this] { work(); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): `next` then does the work.
  }
  work_submitted_.notify_all();
}

std::optional<Outcome> Scheduler::next(SessionQueue& queue, Wait wait, const InterruptCheck& check_interrupt) {
  Lock lock(mutex_);
  while (true) {
    if (queue.is_cancelled) throw Cancelled();
    if (queue.failure) std::rethrow_exception(queue.failure);
    if (!queue.outcomes.empty()) break;
    if (wait == Wait::kForRoom ? !is_full(queue) : queue.tasks.empty() && !queue.is_running) return {};
    if (!worker_.joinable() && can_start_turn()) {
      run_turn(lock);
    } else if (check_interrupt) {
      turn_ended_.wait_for(lock, kInterruptPeriod);
    } else {
      turn_ended_.wait(lock);
    }
    if (!check_interrupt || !queue.outcomes.empty()) continue;
    lock.unlock();
    check_interrupt();
    lock.lock();
  }
  Outcome outcome = std::move(queue.outcomes.front());
  queue.outcomes.pop_front();
  return outcome;
}

void Scheduler::cancel(SessionQueue& queue) {
  const Lock lock(mutex_);
  queue.is_cancelled = true;
  queue.tasks.clear();
  const auto awaits_turn = [](const auto& other) { return other->is_running && !other->is_cancelled; };
  if (queue.is_running && std::none_of(queues_.begin(), queues_.end(), awaits_turn)) turn_cancelled_ = true;
  turn_ended_.notify_all();
}

StageSeconds Scheduler::stage_seconds(const SessionQueue& queue) {
  const Lock lock(mutex_);
  return queue.stage_seconds;
}

int64_t Scheduler::cost(const SessionQueue& queue, const Task& task) const {
  const int64_t least = int64_t{queue.policy.schedule.least_frames_per_window} * recogniser_.model().frame_samples();
  return std::max(task.window.clip().count, least);
}

int64_t Scheduler::batch_samples(const SessionQueue& queue) const {
  return int64_t{queue.policy.schedule.passes_per_batch} * recogniser_.pass_frames() *
         recogniser_.model().frame_samples();
}

int64_t Scheduler::shared_turn_samples(const SessionQueue& queue) const {
  const double affordable = queue.samples_per_second * queue.policy.schedule.turn_seconds;
  return std::llround(std::min(affordable, static_cast<double>(batch_samples(queue))));
}

// A server's many sessions each hold only what their next turn can take.
bool Scheduler::is_full(const SessionQueue& queue) const {
  const int64_t enough = queue.options.expects_company ? shared_turn_samples(queue) : batch_samples(queue);
  return !queue.tasks.empty() && queue.submitted_samples - queue.taken_samples >= enough;
}

bool Scheduler::is_waiting_clip(const SessionQueue& queue) const {
  return !queue.tasks.empty() && queue.tasks.back().window.ends_recording &&
         queue.submitted_samples <= recogniser_.to_samples(queue.policy.schedule.clip_seconds);
}

bool Scheduler::can_start_turn() const {
  return !is_busy_ && std::any_of(queues_.begin(), queues_.end(), [](auto& queue) { return !queue->tasks.empty(); });
}

// At least one task. A recording that is larger than a batch goes alone.
void Scheduler::take(const std::shared_ptr<SessionQueue>& queue, int64_t most, Turn& turn) {
  do {
    const int64_t samples = cost(*queue, queue->tasks.front());
    if (turn.samples > 0 && samples > batch_samples(*queue)) return;
    queue->is_running = true;
    turn.owners.push_back(queue);
    turn.tasks.push_back(std::move(queue->tasks.front()));
    turn.samples += samples;
    queue->taken_samples += samples;
    queue->tasks.pop_front();
  } while (!queue->tasks.empty() && turn.samples < most);
}

void Scheduler::take_turn(Turn& turn) {
  const auto is_clip = [&](const auto& queue) { return is_waiting_clip(*queue); };
  const auto is_long = [&](const auto& queue) { return !queue->tasks.empty() && !is_clip(queue); };
  const auto clip = std::find_if(queues_.begin(), queues_.end(), is_clip);
  const auto longer = std::find_if(queues_.begin(), queues_.end(), is_long);
  if (clip != queues_.end() && (longer == queues_.end() || clip_credit_ > 0)) {
    const int64_t most = batch_samples(**clip);
    for (auto queue = clip; queue != queues_.end() && turn.samples < most; ++queue) {
      if (is_clip(*queue) && (*queue)->has_same_settings(**clip)) take(*queue, INT64_MAX, turn);
    }
    clip_credit_ -= turn.samples;
    return;
  }
  const SessionQueue& queue = **longer;
  const bool is_shared = queue.options.expects_company || queues_.size() > 1;
  // Batches start small and grow, so that the first words come soon.
  const int64_t most = std::min(2 * queue.taken_samples, is_shared ? shared_turn_samples(queue) : batch_samples(queue));
  clip_credit_ = batch_samples(queue);
  queues_.splice(queues_.end(), queues_, longer);
  take(*longer, most, turn);
}

void Scheduler::run_turn(Lock& lock) {
  is_busy_ = true;
  turn_cancelled_ = false;
  try {
    Turn turn;
    take_turn(turn);
    SessionQueue& first = *turn.owners.front();
    StageSeconds stage_seconds = first.stage_seconds;
    turn_ended_.notify_all();  // There is room again.
    lock.unlock();
    const auto start = Clock::now();
    std::vector<Outcome> outcomes = run_batch(recogniser_, first, turn.tasks, turn_cancelled_, stage_seconds);
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    lock.lock();
    first.stage_seconds = stage_seconds;
    first.samples_per_second = static_cast<double>(turn.samples) / std::max(elapsed.count(), 1e-6);
    for (size_t task = 0; task < outcomes.size(); ++task) {
      deliver(*turn.owners[task], turn.tasks[task], std::move(outcomes[task]));
    }
  } catch (const std::bad_alloc&) {  // Windows or results were lost on the way, so these sessions cannot go on.
    if (!lock) lock.lock();
    for (const auto& queue : queues_) {
      if (!queue->is_running) continue;
      queue->failure = std::current_exception();
      queue->tasks.clear();
    }
  }
  for (const auto& queue : queues_) queue->is_running = false;
  is_busy_ = false;
  turn_ended_.notify_all();
  work_submitted_.notify_all();
}

// A muted window counts only if it has a word that the earlier run did not give.
bool Scheduler::is_new(const Task& task, const Result& result) const {
  return !task.window.muted ||
         (!result.words.empty() && recogniser_.to_samples(result.words.back().end) > task.recording->resumed_at);
}

void Scheduler::deliver(SessionQueue& queue, const Task& task, Outcome outcome) {
  if (task.recording->has_failed) return;
  task.recording->has_failed = std::holds_alternative<std::exception_ptr>(outcome);
  if (task.recording->has_failed || is_new(task, std::get<Result>(outcome)))
    queue.outcomes.push_back(std::move(outcome));
  for (; !queue.tasks.empty() && queue.tasks.front().recording->has_failed; queue.tasks.pop_front()) {
    queue.taken_samples += cost(queue, queue.tasks.front());
  }
}

void Scheduler::work() {
  Lock lock(mutex_);
  while (worker_.get_id() == std::this_thread::get_id()) can_start_turn() ? run_turn(lock) : work_submitted_.wait(lock);
}

Scheduler::LiveTurn::LiveTurn(Scheduler& scheduler) : scheduler_(scheduler) {
  Lock lock(scheduler.mutex_);
  const uint64_t ticket = scheduler.live_tickets_++;
  scheduler.live_turn_ended_.wait(lock, [&] { return scheduler.live_served_ == ticket; });
}

Scheduler::LiveTurn::~LiveTurn() {
  const Lock lock(scheduler_.mutex_);
  ++scheduler_.live_served_;
  scheduler_.live_turn_ended_.notify_all();
}

}  // namespace parakeet
