// How sessions share an engine. tests/test_session.py runs it.
// Usage: session_test RECOGNISER SPEECH CHECK, where SPEECH is a minute of raw floats at the model's rate.
#include "session/session.h"

#include <cstdlib>
#include <future>
#include <iostream>
#include <map>
#include <numeric>
#include <random>

#include "base/errors.h"

namespace {

// While it is not 0, this thread's allocation of that number fails, and that of twice the number.
thread_local int64_t failing_allocation = 0;
thread_local int64_t allocations = 0;

}  // namespace

// NOLINTBEGIN(cppcoreguidelines-no-malloc)
[[gnu::noinline]] void* operator new(size_t size, const std::nothrow_t& /*unused*/) noexcept {
  return std::malloc(std::max<size_t>(size, 1));
}
[[gnu::noinline]] void* operator new(size_t size) {
  ++allocations;
  const bool fails = allocations == failing_allocation || allocations == 2 * failing_allocation;
  if (void* memory = fails ? nullptr : operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
// NOLINTEND(cppcoreguidelines-no-malloc)

namespace parakeet {
namespace {

void require(bool holds, const char* claim) {
  if (!holds) throw Error("this should hold: ", claim);
}

// Without a worker, turns run only while this thread waits, so their order is certain.
SessionOptions driven(Mode mode = Mode::kWindows) {
  SessionOptions options;
  options.mode = mode;
  options.use_worker = false;
  return options;
}

// That of the next recording, or what stopped it.
std::string text_of(Session& session, Wait wait = Wait::kForAll) try {
  std::string text;
  while (const std::optional<Result> result = session.poll(wait)) {
    for (const TimedWord& word : result->words) text += word.text + ' ';
    if (result->ends_recording) return text;
  }
  return "unfinished";
} catch (const Cancelled&) {
  return "cancelled";
} catch (const std::bad_alloc&) {
  return "out of memory";
}

double work_of(const Session& session) {
  const StageSeconds stages = session.stage_seconds();
  return std::accumulate(stages.begin(), stages.end(), 0.0);
}

class Checks {
 public:
  Checks(const std::string& model, const std::string& speech, int threads)
      : engine_(std::make_shared<Engine>(model, "cpu", threads)), speech_(speech) {}

  void clips_go_together() {
    SessionOptions beam = driven();
    beam.decoding.beam_size = 2;
    const auto cancelled = holding(2);
    const auto first = holding(3);
    const auto unlike = holding(3, beam);
    const auto second = holding(4);
    cancelled->cancel();
    const std::string text = text_of(*first);
    require(text_of(*unlike, Wait::kForRoom) == "unfinished", "a clip with other settings stays out of the batch");
    const std::string beside = text_of(*second, Wait::kForRoom);
    require(text_of(*cancelled) == "cancelled" && work_of(*cancelled) == 0, "a cancelled clip is dropped");
    require(text == alone(3) && beside == alone(4), "waiting clips share a batch, and keep their texts");
    require(text_of(*unlike) == alone(3, beam), "a clip with other settings gets its own turn");
  }

  void a_clip_does_not_wait_for_a_long_recording() {
    const auto longer = holding(300);
    longer->poll(Wait::kForAll);
    const double before = work_of(*longer);
    const std::string text = text_of(*holding(3));
    require(work_of(*longer) == before, "a clip has the turn after a long recording's");
    longer->cancel();
    require(text == alone(3), "that clip's text is whole");
  }

  void a_long_recording_does_not_wait_for_clips() {
    const int frames = SchedulePolicy().passes_per_batch * engine_->pass_frames();
    const int per_batch = frames * engine_->model().frame_samples() / engine_->sample_rate() / 10 + 1;
    std::vector<std::unique_ptr<Session>> clips(size_t{3} * per_batch);
    for (auto& clip : clips) clip = holding(10);
    const auto longer = holding(120);
    for (int turn = 0; turn < 2; ++turn) longer->poll(Wait::kForAll);
    require(text_of(*clips.front(), Wait::kForRoom) != "unfinished", "clips go between a long recording's turns");
    require(text_of(*clips.back(), Wait::kForRoom) == "unfinished", "a long recording goes between batches of clips");
  }

  void a_failure_ends_only_its_recording() {
    const std::string expected = alone(1);
    bool has_seen_one_fail = false;
    bool is_reached = true;
    for (int64_t failing = 1; is_reached; failing += 1 + failing / 16) {
      const auto session = holding(1);
      add(*session, 1);
      allocations = 0;
      failing_allocation = failing;
      bool first_failed = false;
      try {
        session->poll(Wait::kForAll);
      } catch (const std::bad_alloc&) {
        first_failed = true;
      }
      failing_allocation = 0;
      is_reached = allocations >= failing;
      const std::string second = text_of(*session);
      require(second == expected || second == "out of memory", "a recording is whole, or says that it is not");
      has_seen_one_fail |= first_failed && second == expected;
      require(alone(1) == expected, "the engine survives a failure");
    }
    require(has_seen_one_fail, "a recording survives the failure of another in its batch");
  }

  void many_threads_with_cancels() {
    const std::array modes{Mode::kWindows, Mode::kSinglePass, Mode::kLive};
    const std::array lengths{1, 2, 35};
    std::map<std::pair<Mode, int>, std::string> expected;
    for (const Mode mode : modes) {
      for (const int seconds : lengths) expected[{mode, seconds}] = alone(seconds, driven(mode));
    }
    const auto client = [&](unsigned seed) {
      std::mt19937 random(seed);
      for (int round = 0; round < 12; ++round) {
        SessionOptions options = driven(modes.at(random() % modes.size()));
        options.use_worker = random() % 2 == 0;
        options.expects_company = random() % 2 == 0;
        const int seconds = lengths.at(random() % (options.mode == Mode::kWindows ? 3 : 2));
        const auto session = holding(seconds, options);
        if (random() % 5 == 0) continue;  // It leaves with its work under way.
        const bool cancels = random() % 3 == 0;
        const auto canceller = std::async(std::launch::async, [&, delay = random() % 20000] {
          std::this_thread::sleep_for(std::chrono::microseconds(delay));
          if (cancels) session->cancel();
        });
        const std::string text = text_of(*session);
        canceller.wait();
        require(text == expected.at({options.mode, seconds}) || (cancels && text == "cancelled"),
                "a session's text does not depend on the others");
      }
    };
    // With two, the worker often ends and starts again.
    for (const unsigned count : {2, 6}) {
      std::vector<std::future<void>> clients(count);
      for (unsigned index = 0; index < count; ++index) {
        clients[index] = std::async(std::launch::async, client, count + index);
      }
      for (auto& ended : clients) ended.get();
    }
  }

 private:
  void add(Session& session, int seconds) const {
    const int rate = engine_->sample_rate();
    const auto* samples = reinterpret_cast<const float*>(speech_.data());
    for (int first = 0; first < seconds; first += 60) {
      session.push({samples, int64_t{std::min(60, seconds - first)} * rate, 1, rate});
    }
    session.end_recording();
  }

  std::unique_ptr<Session> holding(int seconds, const SessionOptions& options = driven()) const {
    auto session = std::make_unique<Session>(engine_, options);
    add(*session, seconds);
    return session;
  }

  std::string alone(int seconds, const SessionOptions& options = driven()) const {
    std::string text = text_of(*holding(seconds, options));
    require(!text.empty() && text.back() == ' ', "the speech gives words");
    return text;
  }

  std::shared_ptr<Engine> engine_;
  MappedFile speech_;
};

}  // namespace
}  // namespace parakeet

int main(int count, char** arguments) try {
  using parakeet::Checks;
  if (count != 4) return 2;
  const std::map<std::string, void (Checks::*)()> named{
      {"clips_go_together", &Checks::clips_go_together},
      {"a_clip_does_not_wait", &Checks::a_clip_does_not_wait_for_a_long_recording},
      {"a_long_recording_does_not_wait", &Checks::a_long_recording_does_not_wait_for_clips},
      {"a_failure_ends_only_its_recording", &Checks::a_failure_ends_only_its_recording},
      {"many_threads_with_cancels", &Checks::many_threads_with_cancels}};
  const auto check = named.at(arguments[3]);
  Checks checks(arguments[1], arguments[2], check == &Checks::many_threads_with_cancels ? 2 : 1);
  (checks.*check)();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
