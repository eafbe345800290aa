#include "stream/window_stream.h"

#include <algorithm>

#include "pipeline/spelling.h"
#include "pipeline/window_decoder.h"

namespace parakeet {

WindowStream::WindowStream(Recogniser& recogniser, const Settings& settings, const StreamPolicy& policy,
                           std::optional<int> step_ms)
    : Stream(recogniser, settings, policy),
      encoder_(recogniser, settings, policy),
      matcher_(samples(settings.policy.overlap.tolerance_seconds)),
      step_(samples(step_ms ? *step_ms / 1000.0 : policy_.step_seconds)) {}

void WindowStream::advance() {
  while (now_ + samples(policy_.tick_seconds) <= position()) {
    now_ += samples(policy_.tick_seconds);
    tick();
  }
  forget(start_, now_);
}

// The end may cut a sound short that no tick has noticed yet.
void WindowStream::flush() {
  now_ = position();
  if (sound_until_ > whole_until_ || last_sound(now_) > whole_until_ || !last_final_) decode(true);
}

void WindowStream::tick() {
  sound_until_ = std::max(sound_until_, last_sound(now_));
  const int64_t quiet = now_ - sound_until_;
  if (sound_until_ <= whole_until_) {
    if (quiet >= samples(settings_.policy.windows.long_pause_seconds)) {
      start_ = now_ - samples(settings_.policy.windows.margin_seconds);
      encoder_.reset();
    }
    decoded_at_ = now_;
    return;
  }
  const bool pauses = quiet >= samples(policy_.end_of_utterance_seconds);
  if (!pauses && now_ - decoded_at_ < step_) return;
  decode(pauses);
  // Noise or music can hide a pause.
  if (pauses || (pending_.empty() && now_ - committed_until() >= samples(policy_.longest_wait_seconds)))
    end_utterance();
}

Words WindowStream::new_words(const std::vector<Window>& windows) {
  Inference inference(recogniser_, nullptr);
  std::vector<Frames> encoded;
  encoded.push_back(encoder_.encode(inference, windows.front()));
  WindowResult result = std::move(WindowDecoder(recogniser_, inference, settings_).decode(windows, encoded).front());
  note_language(result.language);
  for (Word& word : result.words) keep_on_sound(windows.front(), word);
  return last_final_ ? matcher_.after(*last_final_, std::move(result.words)) : std::move(result.words);
}

void WindowStream::decode(bool is_whole) {
  std::vector<Window> windows = {make_window(recogniser_, settings_.policy, audio(start_, now_), start_)};
  Window& window = windows.front();
  window.final_until = std::max(committed_until(), whole_until_);
  window.will_grow = !is_whole;
  Words words = new_words(windows);
  // There will be no later decoding to settle a doubt, so one from scratch does.
  if (is_whole && end_of_agreement(words) != words.end()) {
    encoder_.reset();
    words = new_words(windows);
  }

  const auto unstable = is_whole ? words.cend() : first_unstable(words);
  if (unstable != words.begin()) last_final_ = unstable[-1];
  commit({words.cbegin(), unstable});
  pending_.assign(unstable, words.cend());
  decoded_at_ = now_;
  if (is_whole) whole_until_ = now_;

  if (now_ - start_ < samples(policy_.longest_window_seconds)) return;
  const auto inside = [&](double seconds) { return std::max<int64_t>(0, now_ - samples(seconds) - window.start); };
  const int64_t cut = window.samples.empty()
                          ? now_ - samples(policy_.least_context_seconds)
                          : window.start + window.vad.quietest(inside(policy_.most_context_seconds),
                                                               inside(policy_.least_context_seconds));
  start_ = std::min(cut, now_ - samples(policy_.least_context_seconds));
}

Words::const_iterator WindowStream::first_unstable(const Words& words) const {
  if (now_ - start_ < samples(policy_.shortest_window_seconds)) return words.begin();
  const auto is_older = [&](const Word& word, double seconds) { return now_ - word.end() >= samples(seconds); };
  auto unstable = std::find_if_not(words.begin(), end_of_agreement(words),
                                   [&](const Word& word) { return is_older(word, policy_.look_ahead_seconds); });
  // An old word where the last decoding had none may be made of noise, and waits for one more.
  unstable = std::find_if_not(unstable, words.end(), [&](const Word& word) {
    return is_older(word, policy_.longest_wait_seconds) && !pending_.empty() && pending_.front().start() < word.end();
  });
  // The start of a hotword waits for its end, which may change its spelling.
  const auto open = static_cast<ptrdiff_t>(words_in_open_match(settings_.search.hotwords, words));
  const bool waits = open > 1 && now_ - words.end()[-open].start() < samples(policy_.longest_hotword_seconds);
  return waits ? std::min(unstable, words.end() - open) : unstable;
}

Words::const_iterator WindowStream::end_of_agreement(const Words& words) const {
  const auto agree = [&](const Word& word, const Word& earlier) { return matcher_.matches(earlier, word); };
  return std::mismatch(words.begin(), words.end(), pending_.begin(), pending_.end(), agree).first;
}

}  // namespace parakeet
