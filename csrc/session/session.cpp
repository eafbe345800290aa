#include "session/session.h"

#include "base/errors.h"

namespace parakeet {

Session::Session(std::shared_ptr<Engine> engine, const SessionOptions& options)
    : engine_(std::move(engine)), queue_(std::make_shared<SessionQueue>(engine_->model(), options)) {
  if (options.mode == Mode::kLive) {
    feed_ = std::make_unique<LiveFeed>(*engine_, *queue_);
  } else {
    feed_ = std::make_unique<BatchFeed>(*engine_, queue_);
  }
}

void Session::begin_recording(std::optional<int> channel, const ResumePoint& resume) {
  if (is_finished_) throw OptionError("the stream is finished; open a new one");
  if (converter_) throw OptionError("the last recording has not been ended");
  auto converter =
      std::make_unique<AudioConverter>(engine_->kernels(), engine_->sample_rate(), channel, queue_->policy.mix);
  feed_->begin(resume);
  converter_ = std::move(converter);
}

AudioConverter& Session::converter() {
  if (!converter_) begin_recording({});
  return *converter_;
}

void Session::push(const AudioBlock& block, const InterruptCheck& check_interrupt) {
  converter().check(block);
  // In pieces, so that a large block is never copied whole.
  const auto piece = std::max<int64_t>(1, std::llround(queue_->policy.schedule.piece_seconds * block.rate));
  for (int64_t first = 0; first == 0 || first < block.frames; first += piece) {
    if (first > 0 && check_interrupt) check_interrupt();
    feed_->add(converter_->convert(block.part(first, piece)));
  }
}

void Session::end(bool is_whole) {
  const Clip rest = converter().finish();
  if (rest.count > 0 && is_whole) feed_->add(rest);
  feed_->end(is_whole);
  converter_.reset();
}

void Session::finish() {
  end_recording();
  is_finished_ = true;
}

std::optional<Result> Session::poll(Wait wait, const InterruptCheck& check_interrupt) {
  std::optional<Outcome> outcome = feed_->next(wait, check_interrupt);
  if (!outcome) return {};
  if (const auto* failure = std::get_if<std::exception_ptr>(&*outcome)) std::rethrow_exception(*failure);
  return std::get<Result>(std::move(*outcome));
}

}  // namespace parakeet
