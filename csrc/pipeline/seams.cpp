#include "pipeline/seams.h"

#include <algorithm>
#include <cstdlib>

namespace parakeet {

// The model's durations run on into pauses.
void keep_on_sound(const Window& window, Word& word) {
  const int64_t begin = word.start() - window.start;
  const int64_t end = word.end() - window.start;
  const int64_t first = window.activity.first_sound(begin, end);
  const int64_t last = window.activity.last_sound(begin, end);
  if (first < last) word.confine(window.start + first, window.start + last);
}

Words Stitcher::add(const Window& window, Words words) {
  for (Word& word : words) keep_on_sound(window, word);
  words = join(words);
  const auto shared = std::find_if(words.begin(), words.end(), [&](const Word& word) {
    return window.next_start < window.cut && word.start() >= window.next_start - tolerance_;
  });
  held_.assign(shared, words.end());
  words.erase(shared, words.end());
  for (Word& word : words) {
    word.confine(final_until_, INT64_MAX);
    final_until_ = word.end();
  }
  cut_ = window.cut;
  return words;
}

// Changes over at the word nearest the cut that both windows heard alike, or else at the cut.
Words Stitcher::join(const Words& later) const {
  const auto before_cut = [&](const Word& word) { return word.start() + word.end() < 2 * cut_; };
  auto held_end = std::partition_point(held_.begin(), held_.end(), before_cut);
  auto later_begin = std::partition_point(later.begin(), later.end(), before_cut);
  int64_t best = INT64_MAX;
  for (auto ours = held_.begin(); ours != held_.end(); ++ours) {
    for (auto theirs = later.begin(); theirs != later.end() && theirs->start() <= ours->start() + tolerance_;
         ++theirs) {
      const int64_t apart = std::abs(theirs->start() - ours->start());
      // Weighing the disagreement keeps a repeated word from pairing with its twin.
      const int64_t cost = std::abs((ours->start() + ours->end()) / 2 - cut_) + 8 * apart;
      if (apart > tolerance_ || cost >= best || ours->folded() != theirs->folded()) continue;
      best = cost;
      const int keep_ours = before_cut(*ours) ? 1 : 0;
      held_end = ours + keep_ours;
      later_begin = theirs + keep_ours;
    }
  }
  if (best == INT64_MAX) {
    // What only one of them heard is kept, on either side of the cut.
    const auto kept_until = [&] { return held_end == held_.begin() ? final_until_ : held_end[-1].end(); };
    while (held_end != held_.end() &&
           (later_begin == later.end() || held_end->end() + tolerance_ < later_begin->start())) {
      ++held_end;
    }
    while (later_begin != later.begin() && later_begin[-1].start() > kept_until() + tolerance_) --later_begin;
  }
  Words joined(held_.begin(), held_end);
  joined.insert(joined.end(), later_begin, later.end());
  return joined;
}

}  // namespace parakeet
