#include "decode/hotwords.h"

#include <algorithm>

#include "base/errors.h"
#include "base/unicode.h"

namespace parakeet {
namespace {

// A phrase wins where it is at most this much less likely than what the model prefers. Short ones are easily misheard.
constexpr float kRewardPerCharacter = 1;
constexpr float kLargestReward = 10;

// With one space between words and at either end.
std::u32string path_of(const Phrase& phrase) {
  const std::optional<std::u32string> characters = decode_utf8(phrase.text);
  if (!characters) throw OptionError("a hotword is not UTF-8");
  std::u32string path = U" " + fold(*characters) + U" ";
  path.erase(std::unique(path.begin(), path.end(), [](char32_t a, char32_t b) { return a == ' ' && b == ' '; }),
             path.end());
  return path;
}

}  // namespace

Hotwords::Hotwords(const std::vector<Phrase>& phrases, const std::u32string& characters) : nodes_{{}, {' ', 1}} {
  nodes_.front().first_child = kStart;
  const auto is_known = [&](char32_t c) {
    return c == ' ' || std::binary_search(characters.begin(), characters.end(), c);
  };
  for (const Phrase& phrase : phrases) {
    const std::u32string path = path_of(phrase);
    if (path.size() > 1 && std::all_of(path.begin(), path.end(), is_known)) {
      insert(path, phrase);
    } else {
      unspellable_.push_back(phrase.text);
    }
  }
  link();
}

void Hotwords::insert(const std::u32string& path, const Phrase& phrase) {
  const auto length = static_cast<float>(path.size() - 2);
  const float reward = phrase.weight * std::min(kLargestReward, kRewardPerCharacter * length);
  State state = kStart;
  for (const char32_t character : path.substr(1)) {
    State next = child(state, character);
    if (next == 0) {
      next = static_cast<State>(nodes_.size());
      nodes_.push_back({character, nodes_[state].depth + 1, 0, nodes_[state].first_child});
      nodes_[state].first_child = next;
    }
    Node& node = nodes_[state = next];
    const auto matched = static_cast<float>(node.depth - 1);
    if (matched <= length) node.promise = std::max(node.promise, reward * matched / length);
  }
  // Of two spellings, the first counts.
  if (nodes_[state].phrase < 0) nodes_[state].phrase = static_cast<int>(phrases_.size());
  nodes_[state].reward = std::max(nodes_[state].reward, reward);
  phrases_.push_back(phrase);
}

void Hotwords::link() {
  std::vector<State> queue = {kStart};
  for (size_t index = 0; index < queue.size(); ++index) {
    const Node& parent = nodes_[queue[index]];
    for (State state = parent.first_child; state != 0; state = nodes_[state].sibling) {
      Node& node = nodes_[state];
      node.fallback = follow(parent.fallback, node.character);
      node.ending = node.phrase >= 0 ? state : nodes_[node.fallback].ending;
      node.promise = std::max(node.promise, nodes_[node.fallback].promise);
      queue.push_back(state);
    }
  }
}

Hotwords::State Hotwords::child(State state, char32_t character) const {
  state = nodes_[state].first_child;
  while (state != 0 && nodes_[state].character != character) state = nodes_[state].sibling;
  return state;
}

Hotwords::State Hotwords::follow(State state, char32_t character) const {
  for (;; state = nodes_[state].fallback) {
    const State next = child(state, character);
    if (next != 0 || state == 0) return next;
  }
}

Hotwords::Step Hotwords::feed(State state, std::u32string_view folded) const {
  Step step{state};
  for (const char32_t character : folded) {
    const Node& before = nodes_[step.state];
    if (character == ' ' && before.character == ' ') continue;
    step.state = follow(step.state, character);
    step.broke |= nodes_[step.state].depth <= before.depth;
    step.reward += nodes_[nodes_[step.state].ending].reward;
  }
  return step;
}

int Hotwords::open_length(State state) const {
  while (state != 0 && nodes_[state].first_child == 0) state = nodes_[state].fallback;
  return nodes_[state].depth;
}

Hotwords::Match Hotwords::match(State state) const {
  const Node& node = nodes_[nodes_[state].ending];
  return {node.phrase < 0 ? nullptr : &phrases_[node.phrase], node.depth};
}

}  // namespace parakeet
