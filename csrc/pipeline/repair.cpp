#include "pipeline/repair.h"

#include <algorithm>

namespace parakeet {
namespace {

constexpr int kRounds = 2;
constexpr double kShortestToHalve = 4;

struct Gap {
  int64_t begin;
  int64_t end;
};

// Positions are relative to the window.
std::vector<Gap> suspect_gaps(const Engine& engine, const WindowRules& rules, const Window& window, const Words& words) {
  std::vector<Gap> gaps;
  const auto consider = [&](int64_t begin, int64_t end) {
    if (end - begin < to_samples(engine, rules.shortest_repair)) return;
    if (window.activity.amount(begin, end, static_cast<float>(rules.repair_decibels)) < to_samples(engine, rules.repair_sound)) return;
    gaps.push_back({begin, end});
  };
  if (words.empty()) {
    // The same audio would give the same nothing.
    if (window.length() < to_samples(engine, kShortestToHalve)) return gaps;
    const int64_t middle = window.activity.quietest(window.length() / 4, window.length() * 3 / 4);
    consider(0, middle);
    consider(middle, window.length());
    return gaps;
  }
  int64_t begin = 0;
  for (const Word& word : words) {
    consider(begin, word.start() - window.start);
    begin = word.end() - window.start;
  }
  consider(begin, window.length());
  return gaps;
}

// Noise that is heard on its own tends to come out as a doubtful word or two.
bool is_credible(const WindowRules& rules, const Words& words) {
  float total = 0;
  for (const Word& word : words) total += word.confidence();
  return total >= rules.repair_confidence * static_cast<double>(words.size() + 1);
}

// NOLINTNEXTLINE(misc-no-recursion): kRounds deep.
std::vector<Words> hear_in_rounds(const Engine& engine, const WindowRules& rules, const std::vector<Window>& windows,
                                  const Hear& hear, int rounds) {
  std::vector<Words> words = hear(windows);
  if (rounds == 0) return words;
  std::vector<Window> retries;
  std::vector<size_t> owners;
  for (size_t index = 0; index < windows.size(); ++index) {
    const Window& window = windows[index];
    for (const Gap& gap : suspect_gaps(engine, rules, window, words[index])) {
      retries.push_back(make_window(engine, rules, {&window.samples[gap.begin], gap.end - gap.begin}, window.start + gap.begin));
      owners.push_back(index);
    }
  }
  if (retries.empty()) return words;
  const std::vector<Words> found = hear_in_rounds(engine, rules, retries, hear, rounds - 1);
  for (size_t retry = 0; retry < retries.size(); ++retry) {
    if (!is_credible(rules, found[retry])) continue;
    Words& owner = words[owners[retry]];
    const auto after = std::find_if(owner.begin(), owner.end(),
                                    [&](const Word& word) { return word.start() > retries[retry].start; });
    owner.insert(after, found[retry].begin(), found[retry].end());
  }
  return words;
}

}  // namespace

std::vector<Words> hear_with_repairs(const Engine& engine, const WindowRules& rules, const std::vector<Window>& windows,
                                     const Hear& hear) {
  return hear_in_rounds(engine, rules, windows, hear, rules.shortest_repair > 0 ? kRounds : 0);
}

}  // namespace parakeet
