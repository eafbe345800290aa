#include "pipeline/overlap.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace parakeet {
namespace {

bool lies_before(const Word& word, int64_t time) { return word.start() + word.end() < 2 * time; }

int64_t distance(const Word& a, const Word& b) { return std::abs(a.start() - b.start()); }

}  // namespace

bool WordMatcher::matches(const Word& word, const Word& candidate, bool in_part) const {
  if (!in_part) return distance(word, candidate) <= tolerance_ && word.folded() == candidate.folded();
  const bool touches = candidate.start() < word.end() + tolerance_ && word.start() < candidate.end() + tolerance_;
  return touches && word.folded().find(candidate.folded()) != std::u32string::npos;
}

Words::const_iterator WordMatcher::find(const Word& word, const Words& candidates) const {
  auto best = candidates.end();
  for (auto candidate = candidates.begin(); candidate != candidates.end(); ++candidate) {
    const bool is_nearer = best == candidates.end() || distance(word, *candidate) <= distance(word, *best);
    if (is_nearer && matches(word, *candidate)) best = candidate;
  }
  return best;
}

Words WordMatcher::after(const Word& last, Words words) const {
  const auto is_later = [&](const Word& word) { return word.start() + word.end() > 2 * last.end(); };
  const auto match = find(last, words);
  words.erase(words.cbegin(), match != words.end() ? match + 1 : std::find_if(words.cbegin(), words.cend(), is_later));
  return words;
}

Words::const_iterator WordMatcher::fit_between(const Words& words, Words& found) const {
  if (found.empty()) return words.end();
  const auto next =
      std::find_if(words.begin(), words.end(), [&](const Word& word) { return word.start() > found.front().start(); });
  if (next != words.end() && matches(*next, found.back(), true)) found.pop_back();
  if (next != words.begin() && !found.empty() && matches(next[-1], found.front(), true)) found.erase(found.begin());
  return next;
}

Words words_from(int64_t time, Words words) {
  words.erase(words.begin(),
              std::find_if(words.begin(), words.end(), [=](auto& word) { return !lies_before(word, time); }));
  return words;
}

Stitcher::Stitcher(int sample_rate, const OverlapPolicy& policy)
    : matcher_(std::llround(policy.tolerance_seconds * sample_rate)),
      disagreement_weight_(policy.disagreement_weight) {}

Words Stitcher::add(const Window& window, Words words) {
  for (Word& word : words) keep_on_sound(window, word);
  words = join(words);
  const auto shared = std::find_if(words.begin(), words.end(), [&](const Word& word) {
    return window.next_start < window.cut && word.start() >= window.next_start - matcher_.tolerance();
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

// Changes over at the word nearest the cut that both windows have, or else at the cut.
Words Stitcher::join(const Words& later) const {
  const auto before_cut = [&](const Word& word) { return lies_before(word, cut_); };
  auto held_end = std::partition_point(held_.begin(), held_.end(), before_cut);
  auto later_begin = std::partition_point(later.begin(), later.end(), before_cut);
  double best = INFINITY;
  for (auto ours = held_.begin(); ours != held_.end(); ++ours) {
    const auto theirs = matcher_.find(*ours, later);
    if (theirs == later.end()) continue;
    const int64_t from_cut = std::abs((ours->start() + ours->end()) / 2 - cut_);
    const double cost =
        static_cast<double>(from_cut) + disagreement_weight_ * static_cast<double>(distance(*ours, *theirs));
    if (cost >= best) continue;
    best = cost;
    const int keep_ours = before_cut(*ours) ? 1 : 0;
    held_end = ours + keep_ours;
    later_begin = theirs + keep_ours;
  }
  if (std::isinf(best)) {
    const int64_t tolerance = matcher_.tolerance();
    // What only one of them has is kept, on either side of the cut.
    const auto kept_until = [&] { return held_end == held_.begin() ? final_until_ : held_end[-1].end(); };
    while (held_end != held_.end() &&
           (later_begin == later.end() || held_end->end() + tolerance < later_begin->start())) {
      ++held_end;
    }
    while (later_begin != later.begin() && later_begin[-1].start() > kept_until() + tolerance) --later_begin;
  }
  Words joined(held_.begin(), held_end);
  joined.insert(joined.end(), later_begin, later.end());
  return joined;
}

}  // namespace parakeet
