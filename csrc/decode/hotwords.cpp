#include "decode/hotwords.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "base/unicode.h"

namespace parakeet {
namespace {

// In names such as ".NET" and "AT&T" these are said, and mostly in English.
constexpr std::pair<char32_t, std::u32string_view> kSpokenSymbols[] = {
    {'.', U" dot "}, {'#', U" sharp "}, {'+', U" plus "},  {'&', U" and "},
    {'@', U" at "},  {'*', U" star "},  {'/', U" slash "}, {'%', U" percent "}};

// With one space between words and at either end.
std::u32string path_of(std::u32string_view text) {
  const std::u32string words = squeezed(matching_form(text));
  return words.empty() ? U" " : U" " + words + U" ";
}

// A full stop after letters is not said, unless it is inside a name of longer parts, such as "Node.js".
bool is_spoken(const std::u32string& text, size_t at) {
  if (text[at] == '#') return at > 0 && text[at - 1] != ' ';
  if (text[at] != '.') return true;
  const auto is_letter = [&](size_t index) { return index < text.size() && has_property(text[index], kLetter); };
  return is_letter(at + 1) && is_letter(at + 2);
}

std::u32string spoken_form(const std::u32string& text) {
  std::u32string spoken;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto* symbol = std::find_if(std::begin(kSpokenSymbols), std::end(kSpokenSymbols),
                                      [&](auto& known) { return known.first == text[at]; });
    spoken +=
        symbol != std::end(kSpokenSymbols) && is_spoken(text, at) ? symbol->second : std::u32string_view(&text[at], 1);
  }
  return spoken;
}

// Without such a mark at its edge, a phrase is another word: "C#" is not "C", nor ".NET" "net", nor "A-" "a".
bool needs_its_marks(const std::u32string& text) {
  constexpr std::u32string_view kMeaningful = U"#&@*/%\\_-";
  const bool starts_with_dot = text[0] == '.' && has_property(text[1], kLetter | kNumber);
  return starts_with_dot || kMeaningful.find(text.front()) != kMeaningful.npos ||
         kMeaningful.find(text.back()) != kMeaningful.npos;
}

}  // namespace

Hotwords::Hotwords(const std::vector<Phrase>& phrases, const std::u32string& characters, const HotwordPolicy& policy)
    : nodes_{{}, {' ', 1}} {
  nodes_.front().first_child = kStart;
  const auto is_known = [&](char32_t c) {
    return c == ' ' || std::binary_search(characters.begin(), characters.end(), c);
  };
  for (const Phrase& phrase : phrases) {
    const std::optional<std::u32string> text = decode_utf8(phrase.text);
    if (!text) throw OptionError("a hotword is not UTF-8");
    bool is_spelt = false;
    const auto add = [&](const std::u32string& path, bool needs_marks) {
      if (path.size() == 1 || !std::all_of(path.begin(), path.end(), is_known)) return;
      insert(path, phrase, needs_marks, policy);
      is_spelt = true;
    };
    const std::u32string written = path_of(*text);
    if (written.size() > 1) {
      add(written, needs_its_marks(*text));
      if (const std::u32string spoken = spoken_form(*text); spoken != *text) add(path_of(spoken), false);
    }
    if (!is_spelt) unspellable_.push_back(phrase.text);
  }
  link();
}

void Hotwords::insert(const std::u32string& path, const Phrase& phrase, bool needs_marks, const HotwordPolicy& policy) {
  const auto length = static_cast<float>(path.size() - 2);
  const float bonus =
      needs_marks ? 0 : phrase.weight * std::min(policy.largest_bonus, policy.bonus_per_character * length);
  State state = kStart;
  for (const char32_t character : path.substr(1)) {
    State next = child(state, character);
    if (next == 0) {
      next = static_cast<State>(nodes_.size());
      nodes_.push_back({character, nodes_[state].depth + 1, 0, nodes_[state].first_child});
      nodes_[state].first_child = next;
    }
    Node& node = nodes_[state = next];
    node.weight = std::max(node.weight, phrase.weight);
    const auto matched = static_cast<float>(node.depth - 1);
    if (matched <= length) node.prefix_bonus = std::max(node.prefix_bonus, bonus * matched / length);
  }
  // Of two spellings the first counts, unless it is one that seldom applies.
  if (nodes_[state].phrase < 0 || (nodes_[state].needs_marks && !needs_marks)) {
    nodes_[state].phrase = static_cast<int>(phrases_.size());
    nodes_[state].needs_marks = needs_marks;
  }
  nodes_[state].bonus = std::max(nodes_[state].bonus, bonus);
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
      node.prefix_bonus = std::max(node.prefix_bonus, nodes_[node.fallback].prefix_bonus);
      node.weight = std::max(node.weight, nodes_[node.fallback].weight);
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
    step.bonus += nodes_[nodes_[step.state].ending].bonus;
  }
  return step;
}

int Hotwords::open_length(State state) const {
  while (state != 0 && nodes_[state].first_child == 0) state = nodes_[state].fallback;
  return nodes_[state].depth;
}

Hotwords::Match Hotwords::match(State state) const {
  const Node& node = nodes_[nodes_[state].ending];
  return {node.phrase < 0 ? nullptr : &phrases_[node.phrase], node.depth, node.needs_marks};
}

}  // namespace parakeet
