#pragma once

#include <string>
#include <vector>

#include "decode/policy.h"

namespace parakeet {

struct Phrase {
  std::string text;
  float weight = 1;  // Not negative.
};

// An Aho-Corasick automaton that finds phrases as whole words, ignoring case and punctuation. A piece moves it by its
// characters, so a phrase matches however the model splits it, and no tokenizer is needed.
class Hotwords {
 public:
  using State = int;

  struct Step {
    State state;
    float bonus = 0;     // For the phrases that ended, in nats.
    bool broke = false;  // A match that was under way failed.
  };

  // A phrase that ends at the last character but one, which is a space.
  struct Match {
    const Phrase* phrase;
    int length;        // In folded characters, with the space on either side.
    bool needs_marks;  // It is a hit only where the text has the phrase's punctuation too.
  };

  // `characters` are those that the vocabulary can spell, folded and sorted.
  Hotwords(const std::vector<Phrase>& phrases, const std::u32string& characters, const HotwordPolicy& policy = {});

  bool empty() const { return phrases_.empty(); }
  const std::vector<std::string>& unspellable() const { return unspellable_; }

  // At the start of a word.
  static constexpr State kStart = 1;
  // Inside a word that starts no phrase.
  static constexpr State kNoMatch = 0;
  Step feed(State state, std::u32string_view folded) const;
  // Ends the word, and any match that would go on.
  Step close(State state) const { return {kStart, feed(state, U" ").bonus, true}; }

  // The share of a bonus that the match under way has earned so far.
  float prefix_bonus(State state) const { return nodes_[state].prefix_bonus; }
  // The largest of the phrases that it may become.
  float weight(State state) const { return nodes_[state].weight; }
  // How many folded characters the longest match that can go on covers, with the space before it.
  int open_length(State state) const;
  // The longest. Its phrase is null if there is none.
  Match match(State state) const;

 private:
  struct Node {
    char32_t character = 0;
    int depth = 0;
    State first_child = 0;
    State sibling = 0;
    State fallback = 0;
    State ending = 0;  // The nearest node that ends a phrase, going by the fallbacks from here.
    int phrase = -1;
    bool needs_marks = false;
    float weight = 0;
    float bonus = 0;
    float prefix_bonus = 0;
  };

  State child(State state, char32_t character) const;
  State follow(State state, char32_t character) const;
  void insert(const std::u32string& path, const Phrase& phrase, bool needs_marks, const HotwordPolicy& policy);
  void link();

  std::vector<Node> nodes_;
  std::vector<Phrase> phrases_;
  std::vector<std::string> unspellable_;
};

}  // namespace parakeet
