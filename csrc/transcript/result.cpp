#include "transcript/result.h"

#include <algorithm>
#include <iterator>

namespace parakeet {
namespace {

template <class Item>
void move_to_end(std::vector<Item>& source, std::vector<Item>& target) {
  std::move(source.begin(), source.end(), std::back_inserter(target));
}

}  // namespace

void Result::add_words(const Words& more, int sample_rate) {
  const auto seconds = [=](int64_t samples) { return static_cast<double>(samples) / sample_rate; };
  for (const Word& word : more) {
    append_text(text, word.text);
    words.push_back({word.text, seconds(word.start()), seconds(word.end()), word.confidence()});
    for (const Token& token : word.tokens) {
      tokens.push_back({token.text, seconds(token.start), seconds(token.end), token.confidence, token.id});
    }
  }
}

// Different tokens can spell the same text.
void Result::add_alternative(std::string candidate, double score) {
  const auto is_same = [&](const Alternative& known) { return known.text == candidate; };
  if (std::none_of(alternatives.begin(), alternatives.end(), is_same))
    alternatives.push_back({std::move(candidate), score});
}

void Result::extend(Result later) {
  if (!later.words.empty() || later.last_marker != Marker::kNone) last_marker = later.last_marker;
  append_text(text, later.text);
  move_to_end(later.words, words);
  move_to_end(later.tokens, tokens);
  move_to_end(later.events, events);
  done = later.done;
  ends_recording = later.ends_recording;
  language = std::move(later.language);
  pending = std::move(later.pending);
}

void extend_or_append(std::deque<Result>& results, Result result) {
  if (results.empty() || results.back().ends_recording) return results.push_back(std::move(result));
  results.back().extend(std::move(result));
}

}  // namespace parakeet
