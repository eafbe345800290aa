#include "transcript/segmenter.h"

#include <algorithm>
#include <cmath>

#include "base/unicode.h"

namespace parakeet {
namespace {

constexpr std::u32string_view kSentenceEnds = U".!?…。？！．｡";
constexpr std::u32string_view kClosingMarks = U"\"'»”)」』）";
constexpr std::u32string_view kTitles[] = {U"Mr", U"Mrs", U"Ms", U"Dr", U"Prof", U"St", U"Sr", U"Sra", U"Mme"};

bool ends_with_stop(std::u32string_view word) {
  const size_t last = word.find_last_not_of(kClosingMarks);
  return last != std::u32string_view::npos && kSentenceEnds.find(word[last]) != std::u32string_view::npos;
}

// A title, an initial, or letters with full stops between them.
bool is_abbreviation(std::u32string_view word) {
  if (word.size() < 2 || word.back() != '.') return false;
  word.remove_suffix(1);
  if (std::find(std::begin(kTitles), std::end(kTitles), word) != std::end(kTitles)) return true;
  const char32_t first = word.front();
  if (word.size() == 1) {
    return has_property(first, kLetter) && !has_property(first, kUnspaced) && first != 'I' &&
           (first < 'a' || first > 'z');
  }
  for (size_t at = 0; at < word.size(); ++at) {
    if (at % 2 == 0 ? !has_property(word[at], kLetter | kNumber) : word[at] != '.') return false;
  }
  return word.size() % 2 == 1;
}

}  // namespace

Segments Segmenter::add(const TimedWords& words, double done) {
  Segments segments;
  for (const TimedWord& word : words) {
    if (!open_.empty() && is_boundary(open_.back(), word)) {
      segments.push_back(take(open_.size()));
    } else if (!open_.empty() && word.end - open_.front().start > policy_.longest_seconds) {
      segments.push_back(take(words_before_longest_pause(word)));
    }
    open_.push_back(word);
  }
  if (!open_.empty() && done - open_.back().end > policy_.pause_seconds + policy_.held_seconds) {
    segments.push_back(take(open_.size()));
  }
  return segments;
}

Segments Segmenter::finish() { return open_.empty() ? Segments() : Segments{take(open_.size())}; }

bool Segmenter::is_boundary(const TimedWord& word, const TimedWord& next) const {
  if (next.start - word.end >= policy_.pause_seconds) return true;
  const std::u32string text = characters_of(word.text);
  return ends_with_stop(text) && !is_abbreviation(text) && !has_property(characters_of(next.text)[0], kLowerCase);
}

// Of those in the later half.
size_t Segmenter::words_before_longest_pause(const TimedWord& next) const {
  size_t best = open_.size();
  double longest = -INFINITY;
  for (size_t count = open_.size() / 2 + 1; count <= open_.size(); ++count) {
    const double pause = (count < open_.size() ? open_[count] : next).start - open_[count - 1].end;
    if (pause > longest) {
      longest = pause;
      best = count;
    }
  }
  return best;
}

Segment Segmenter::take(size_t count) {
  const auto end = open_.begin() + static_cast<ptrdiff_t>(count);
  Segment segment{joined_text(open_.begin(), end), open_.front().start, end[-1].end, {open_.begin(), end}};
  if (segment.text[0] == ' ') segment.text.erase(0, 1);
  open_.erase(open_.begin(), end);
  return segment;
}

}  // namespace parakeet
