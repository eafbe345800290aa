// Where two windows disagree about their overlap, which no small model can be made to do.
#include "pipeline/overlap.h"

#include <iostream>

namespace parakeet {
namespace {

// Times are in milliseconds.
constexpr int kRate = 1000;
constexpr int64_t kWordLength = 200;
constexpr int64_t kNextStart = 1000;
constexpr int64_t kCut = 2500;

using Starts = std::vector<std::pair<std::string, int64_t>>;

Words words_at(const Starts& starts) {
  Words words;
  for (const auto& [text, start] : starts) words.push_back({text, {{0, text, start, start + kWordLength, 1}}});
  return words;
}

bool joins(const Starts& earlier, const Starts& later, const std::string& expected) {
  Stitcher stitcher(kRate, {});
  Window window;
  window.cut = kCut;
  window.next_start = kNextStart;
  Words words = stitcher.add(window, words_at(earlier));
  window.start = kNextStart;
  window.cut = window.next_start = 2 * kCut;
  const Words rest = stitcher.add(window, words_at(later));
  words.insert(words.end(), rest.begin(), rest.end());
  const std::string text = joined_text(words);
  if (text != expected) std::cerr << "'" << text << "' instead of '" << expected << "'\n";
  return text == expected;
}

int failures() {
  int count = 0;
  // One word on either side of the cut, in two spellings.
  count += !joins({{"tea.", 2350}}, {{"Tea", 2450}}, "tea.");
  // A word is spelt by the window that has it further from its edge.
  count += !joins({{"hot", 2000}}, {{"Hot", 2000}, {"tea", 2800}}, "hot tea");
  count += !joins({{"hot", 2000}, {"tea.", 2800}}, {{"tea", 2800}, {"please", 3200}}, "hot tea please");
  // What only the other window has is kept.
  count += !joins({{"hot", 2000}, {"tea", 2800}}, {{"please", 4200}}, "hot tea please");
  count += !joins({{"a", 500}}, {{"hot", 2000}, {"tea", 2800}}, "a hot tea");
  // But not two decodings of one sound.
  count += !joins({{"hot", 2000}, {"tee", 2800}}, {{"hut", 2000}, {"tea", 2800}}, "hot tea");
  return count;
}

}  // namespace
}  // namespace parakeet

int main() {  // NOLINT(bugprone-exception-escape): an exception is a failure too.
  return parakeet::failures();
}
