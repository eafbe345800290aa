#include <utility>

#include "base/errors.h"
#include "session/feeds.h"

namespace parakeet {

LiveFeed::LiveFeed(Engine& engine, const SessionQueue& queue) : engine_(engine), queue_(queue) {
  begin({});  // So that a wrong chunk size is refused at once.
}

void LiveFeed::begin(const ResumePoint& resume) {
  resume_ = resume;
  if (!stream_) stream_ = Stream::open(engine_, queue_.settings, queue_.policy.stream, queue_.options.chunk_ms);
}

template <class Step>
void LiveFeed::run(bool is_last, const Step& step) {
  if (is_cancelled_) throw Cancelled();
  if (!stream_) throw OptionError("the stream has failed; open a new one");
  std::unique_ptr<Stream> stream = std::move(stream_);
  const Scheduler::LiveTurn turn(engine_.scheduler());
  Update update = step(*stream);

  // A stream's words depend on the audio alone, so an earlier run's are its first.
  const int64_t known = std::min(resume_.words, static_cast<int64_t>(update.words.size()));
  update.words.erase(update.words.begin(), update.words.begin() + known);
  resume_.words -= known;

  const double rate = engine_.sample_rate();
  Result result;
  result.add_words(update.words, engine_.sample_rate());
  result.done = static_cast<double>(stream->position()) / rate;
  result.ends_recording = is_last;
  result.language = stream->language();
  result.pending = std::move(update.pending);
  for (const Event& event : update.events) {
    result.events.push_back(
        {event.type == Marker::kEndOfUtterance ? "eou" : "eob", static_cast<double>(event.time) / rate});
  }
  if (is_last || resume_.results == 0 || result.done > resume_.done || !result.words.empty()) {
    extend_or_append(results_, std::move(result));
  }
  if (!is_last) stream_ = std::move(stream);
}

void LiveFeed::add(Clip clip) {
  run(false, [&](Stream& stream) { return stream.accept(clip); });
}

void LiveFeed::end(bool is_whole) {
  if (is_whole) return run(true, [](Stream& stream) { return stream.finish(); });
  stream_.reset();
  results_.emplace_back().ends_recording = true;
}

std::optional<Outcome> LiveFeed::next(Wait /*wait*/, const InterruptCheck& /*check_interrupt*/) {
  if (is_cancelled_) throw Cancelled();
  if (results_.empty()) return {};
  Outcome outcome = std::move(results_.front());
  results_.pop_front();
  return outcome;
}

}  // namespace parakeet
