#pragma once

#include "audio/converter.h"
#include "session/feeds.h"

namespace parakeet {

// The one way in. Recordings are pushed block by block, one after another, and their results are polled in order:
//
//   for (each block) {
//     session.push(block);
//     while (auto result = session.poll(Wait::kForRoom)) use(*result);
//   }
//   session.finish();
//   while (auto result = session.poll(Wait::kForAll)) use(*result);
//
// Results depend on the audio alone: not on its blocks, nor on what other sessions do. One thread at a time may use a
// session, and any may cancel it.
class Session {
 public:
  // Throws OptionError.
  Session(std::shared_ptr<Engine> engine, const SessionOptions& options);

  // Begins a recording. `push` does so too, with the mix of all channels and from the start.
  void begin_recording(std::optional<int> channel, const ResumePoint& resume = {});
  // Throws AudioError for a bad block, and takes none of it.
  void push(const AudioBlock& block, const InterruptCheck& check_interrupt = {});
  // Every recording gets a last result that says so, or else `poll` throws in its place.
  void end_recording() { end(true); }
  // The same, where the rest of the audio could not be had.
  void abandon_recording() { end(false); }
  // Ends the last recording.
  void finish();

  // The next result, or nothing once there is no reason to wait. A failure ends only its own recording.
  std::optional<Result> poll(Wait wait, const InterruptCheck& check_interrupt = {});
  // Stops the work soon. `poll` then throws Cancelled.
  void cancel() { feed_->cancel(); }

  const Engine& engine() const { return *engine_; }
  const Settings& settings() const { return queue_->settings; }
  StageSeconds stage_seconds() const { return engine_->scheduler().stage_seconds(*queue_); }

 private:
  AudioConverter& converter();
  void end(bool is_whole);

  std::shared_ptr<Engine> engine_;
  std::shared_ptr<SessionQueue> queue_;
  std::unique_ptr<Feed> feed_;
  std::unique_ptr<AudioConverter> converter_;  // Null between recordings.
  bool is_finished_ = false;
};

}  // namespace parakeet
