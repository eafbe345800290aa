#include "stream/window_stream.h"

#include <algorithm>
#include <cstdlib>

#include "pipeline/listener.h"
#include "pipeline/seams.h"
#include "pipeline/spelling.h"

namespace parakeet {
namespace {

constexpr WindowRules kRules;

// In seconds.
constexpr double kTick = 0.08;
constexpr double kUsualHop = 0.72;
constexpr double kPause = 0.8;      // Ends an utterance.
constexpr double kLongPause = 2;    // Ends a window too.
constexpr double kMargin = 0.8;     // Of such a pause, kept before the next sound.
constexpr double kLookAhead = 1.2;  // Heard beyond a word before it is final.
constexpr double kPatience = 2.5;   // After this, a word is final even if it keeps changing.
constexpr double kTolerance = 0.32;
constexpr double kShortestWindow = 4;  // With less, the model may not even know the language.
constexpr double kLongestWindow = 14;
constexpr double kMostContext = 9;  // What a window that grew too long is cut back to.
constexpr double kLeastContext = 6;
constexpr double kLongestHotword = 5;  // It must not slide out of the window while it waits.

}  // namespace

WindowStream::WindowStream(Engine& engine, const Request& request, std::optional<int> hop_ms)
    : Stream(engine, request), encoder_(engine, settings_), hop_(samples(hop_ms ? *hop_ms / 1000.0 : kUsualHop)) {}

void WindowStream::advance() {
  while (now_ + samples(kTick) <= position()) {
    now_ += samples(kTick);
    tick();
  }
  forget(start_, now_);
}

// The end may cut a sound short that no tick has noticed yet.
void WindowStream::flush() {
  now_ = position();
  if (sound_until_ > whole_until_ || last_sound(now_) > whole_until_ || !last_final_) hear(true);
}

void WindowStream::tick() {
  sound_until_ = std::max(sound_until_, last_sound(now_));
  const int64_t quiet = now_ - sound_until_;
  if (sound_until_ <= whole_until_) {
    if (quiet >= samples(kLongPause)) {
      start_ = now_ - samples(kMargin);
      encoder_.reset();
    }
    heard_at_ = now_;
    return;
  }
  const bool pauses = quiet >= samples(kPause);
  if (!pauses && now_ - heard_at_ < hop_) return;
  hear(pauses);
  // Noise or music can hide a pause.
  if (pauses || (pending_.empty() && now_ - committed_until() >= samples(kPatience))) end_utterance();
}

Words WindowStream::new_words(const std::vector<Window>& windows) {
  Call call(engine_, nullptr);
  std::vector<Frames> encoded;
  encoded.push_back(encoder_.encode(call, windows.front()));
  Hearing hearing = std::move(Listener(engine_, call, settings_, kRules).hear(windows, encoded).front());
  note_language(hearing.language);
  for (Word& word : hearing.words) keep_on_sound(windows.front(), word);
  return after_last_final(std::move(hearing.words));
}

void WindowStream::hear(bool is_whole) {
  std::vector<Window> windows = {make_window(engine_, kRules, audio(start_, now_), start_)};
  Window& window = windows.front();
  window.final_until = std::max(committed_until(), whole_until_);
  window.will_grow = !is_whole;
  Words words = new_words(windows);
  // There will be no later hearing to settle a doubt, so one from scratch does.
  if (is_whole && end_of_agreement(words) != words.end()) {
    encoder_.reset();
    words = new_words(windows);
  }

  const auto unstable = is_whole ? words.cend() : first_unstable(words);
  if (unstable != words.begin()) last_final_ = unstable[-1];
  commit({words.cbegin(), unstable});
  pending_.assign(unstable, words.cend());
  heard_at_ = now_;
  if (is_whole) whole_until_ = now_;

  if (now_ - start_ < samples(kLongestWindow)) return;
  const auto inside = [&](double seconds) { return std::max<int64_t>(0, now_ - samples(seconds) - window.start); };
  const int64_t cut = window.samples.empty()
                          ? now_ - samples(kLeastContext)
                          : window.start + window.activity.quietest(inside(kMostContext), inside(kLeastContext));
  start_ = std::min(cut, now_ - samples(kLeastContext));
}

// Goes by that word's twin if this hearing has one, and otherwise by time.
Words WindowStream::after_last_final(Words words) const {
  if (!last_final_) return words;
  const Word& last = *last_final_;
  auto first =
      std::find_if(words.begin(), words.end(), [&](auto& word) { return word.start() + word.end() > 2 * last.end(); });
  int64_t nearest = samples(kTolerance);
  for (auto word = words.begin(); word != words.end(); ++word) {
    const int64_t apart = std::abs(word->start() - last.start());
    if (apart > nearest || word->folded() != last.folded()) continue;
    nearest = apart;
    first = word + 1;
  }
  words.erase(words.begin(), first);
  return words;
}

Words::const_iterator WindowStream::first_unstable(const Words& words) const {
  if (now_ - start_ < samples(kShortestWindow)) return words.begin();
  const auto is_older = [&](const Word& word, double seconds) { return now_ - word.end() >= samples(seconds); };
  auto unstable = std::find_if_not(words.begin(), end_of_agreement(words),
                                   [&](const Word& word) { return is_older(word, kLookAhead); });
  // An old word where the last hearing had none may be made of noise, and waits for one more.
  unstable = std::find_if_not(unstable, words.end(), [&](const Word& word) {
    return is_older(word, kPatience) && !pending_.empty() && pending_.front().start() < word.end();
  });
  // The start of a hotword waits for its end, which may change its spelling.
  const auto open = static_cast<ptrdiff_t>(words_in_open_match(settings_.search.hotwords, words));
  const bool waits = open > 1 && now_ - words.end()[-open].start() < samples(kLongestHotword);
  return waits ? std::min(unstable, words.end() - open) : unstable;
}

Words::const_iterator WindowStream::end_of_agreement(const Words& words) const {
  const auto agree = [&](const Word& word, const Word& earlier) {
    return std::abs(earlier.start() - word.start()) <= samples(kTolerance) && earlier.folded() == word.folded();
  };
  return std::mismatch(words.begin(), words.end(), pending_.begin(), pending_.end(), agree).first;
}

}  // namespace parakeet
