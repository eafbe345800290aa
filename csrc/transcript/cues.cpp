#include "transcript/cues.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/unicode.h"

namespace parakeet {
namespace {

constexpr int64_t kShortestMilliseconds = 1;  // Players drop a cue of no length.

int64_t milliseconds(double seconds) { return std::llrint(seconds * 1000); }

// Where one segment's words may be broken. Ranges are of words, from `first` to before `end`.
class Breaker {
 public:
  Breaker(const Segment& segment, const CuePolicy& policy) : policy_(policy) {
    // Where a script has no need of spaces, the segment's text tells whether it has some all the same.
    size_t position = 0;
    for (const TimedWord& word : segment.words) {
      const size_t first = std::min(word.text.find_first_not_of(' '), word.text.size());
      const size_t found = segment.text.find(word.text.c_str() + first, position);
      const bool is_there = found != std::string::npos && found <= position + 1;  // The caller may have edited either.
      const bool follows_space = is_there ? found > position && segment.text[position] == ' ' : first > 0;
      if (is_there) position = found + word.text.size() - first;
      add(word, follows_space);
    }
  }

  // The cheapest ends of cues: few cues, of even length, that end at punctuation or pauses.
  std::vector<size_t> cue_ends() const {
    const size_t count = words_.size();
    if (count == 0) return {};
    if (fits(0, count)) return {count};
    std::vector<double> costs(count + 1, INFINITY);
    std::vector<size_t> firsts(count + 1);
    costs.front() = 0;
    for (size_t end = 1; end <= count; ++end) {
      for (size_t taken = 1; taken <= end && (taken == 1 || fits(end - taken, end)); ++taken) {
        const size_t first = end - taken;
        const double unused = 1 - (length(first, end) + 1) / (2.0 * policy_.line_characters);
        const double cost = costs[first] + policy_.cue_cost + unused * unused + break_cost(end);
        if (cost < costs[end]) std::tie(costs[end], firsts[end]) = std::pair(cost, first);
      }
    }
    std::vector<size_t> ends;
    for (size_t end = count; end > 0; end = firsts[end]) ends.push_back(end);
    return {ends.rbegin(), ends.rend()};
  }

  Cue cue(size_t first, size_t end) const {
    const size_t middle = line_end(first, end).value_or(end);
    const std::string text = line(first, middle) + (middle < end ? "\n" + line(middle, end) : "");
    return {milliseconds(words_[first].start), milliseconds(words_[end - 1].end), text};
  }

 private:
  struct PlacedWord {
    std::string text;
    double start;
    double end;
    int first_column;  // If all of the segment stood on one line.
    int end_column;
    bool ends_clause;
  };

  // Breaks up a word that no line could hold, sharing out its time.
  void add(const TimedWord& word, bool follows_space) {
    const std::u32string text = squeezed(characters_of(word.text));
    for (size_t first = 0; first < text.size(); first += policy_.line_characters) {
      const std::u32string part = text.substr(first, policy_.line_characters);
      const double pace = (word.end - word.start) / static_cast<double>(text.size());
      const auto time = [&](size_t character) { return word.start + pace * static_cast<double>(character); };
      PlacedWord placed{encode_utf8(part),
                        time(first),
                        time(first + part.size()),
                        0,
                        0,
                        !has_property(part.back(), kLetter | kNumber | kCombining)};
      if (!words_.empty()) {
        const bool keeps_space = first == 0 && follows_space;
        if (keeps_space) placed.text.insert(0, " ");
        const bool is_spaced = keeps_space || !separator(words_.back().text, placed.text).empty();
        placed.first_column = words_.back().end_column + (is_spaced ? 1 : 0);
      }
      placed.end_column = placed.first_column + static_cast<int>(part.size());
      words_.push_back(std::move(placed));
    }
  }

  int length(size_t first, size_t end) const { return words_[end - 1].end_column - words_[first].first_column; }

  std::string line(size_t first, size_t end) const {
    const std::string text = joined_text(words_.data() + first, words_.data() + end);
    return text.substr(text.front() == ' ' ? 1 : 0);
  }

  double break_cost(size_t next) const {
    if (next == words_.size() || words_[next - 1].ends_clause) return 0;
    const double pause = words_[next].start - words_[next - 1].end;
    return policy_.clause_cost * (1 - std::clamp(pause / policy_.pause_seconds, 0.0, 1.0));
  }

  // The end of the first line, if the words fit into two.
  std::optional<size_t> line_end(size_t first, size_t end) const {
    if (length(first, end) <= policy_.line_characters) return end;
    std::optional<size_t> best;
    double lowest = INFINITY;
    for (size_t middle = first + 1; middle < end && length(first, middle) <= policy_.line_characters; ++middle) {
      if (length(middle, end) > policy_.line_characters) continue;
      const double uneven = std::abs(length(first, middle) - length(middle, end));
      const double cost = uneven / policy_.line_characters + break_cost(middle);
      if (cost < lowest) std::tie(lowest, best) = std::pair(cost, middle);
    }
    return best;
  }

  bool fits(size_t first, size_t end) const {
    return words_[end - 1].end - words_[first].start <= policy_.longest_seconds && line_end(first, end);
  }

  const CuePolicy& policy_;
  std::vector<PlacedWord> words_;
};

}  // namespace

std::vector<Cue> CueLayout::add(const Segment& segment) {
  const Breaker breaker(segment, policy_);
  std::vector<Cue> cues;
  size_t first = 0;
  for (const size_t end : breaker.cue_ends()) {
    Cue& cue = cues.emplace_back(breaker.cue(first, end));
    cue.start = std::max(cue.start, free_from_);
    free_from_ = cue.end = std::max(cue.end, cue.start + kShortestMilliseconds);
    first = end;
  }
  return cues;
}

}  // namespace parakeet
