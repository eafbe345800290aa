#include "pipeline/spelling.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/unicode.h"

namespace parakeet {
namespace {

struct Place {
  size_t word;
  size_t character;
};

// Its ends are indices of places: the first letter, and the space after the last.
struct Hit {
  size_t first;
  size_t end;
  const Phrase* phrase;
};

// Whether the place is at the apostrophe of "don't" or "we'll", or just after it. A name can take "'s" or follow "l'".
bool splits_contraction(const Words& words, Place place) {
  const std::u32string text = characters_of(words[place.word].text);
  const size_t apostrophe = text.find_last_of(U"'\u2019", place.character);
  if (apostrophe == 0 || apostrophe == std::u32string::npos || apostrophe + 1 < place.character) return false;
  const std::u32string rest = fold(text.substr(apostrophe + 1));
  const std::u32string ending = rest.substr(0, rest.find(' '));
  return !ending.empty() && ending.size() <= 2 && (ending != U"s" || apostrophe != place.character);
}

// Whether the text has the marks with which the phrase starts and ends.
bool has_marks(const Words& words, Place first, Place end, const std::string& spelling) {
  const std::u32string phrase = characters_of(spelling);
  const std::u32string before = characters_of(words[first.word].text).substr(0, first.character);
  const std::u32string after = characters_of(words[end.word].text).substr(end.character);
  return (fold(phrase.front()) != ' ' || (!before.empty() && before.back() == phrase.front())) &&
         (fold(phrase.back()) != ' ' || after[0] == phrase.back());
}

struct Scan {
  Scan(const Hotwords& hotwords, const Words& words) {
    char32_t last = ' ';
    const auto step = [&](char32_t folded, Place place) {
      if (std::exchange(last, folded) == ' ' && folded == ' ') return;
      state = hotwords.feed(state, {&folded, 1}).state;
      places.push_back(place);
      const Hotwords::Match match = hotwords.match(state);
      if (!match.phrase) return;
      const Hit hit{places.size() + 1 - match.length, places.size() - 1, match.phrase};
      const Place first = places[hit.first];
      if (splits_contraction(words, first) || splits_contraction(words, place)) return;
      if (!match.needs_marks || has_marks(words, first, place, match.phrase->text)) note(hit);
    };
    for (size_t word = 0; word < words.size(); ++word) {
      const std::u32string text = characters_of(words[word].text) + U" ";
      for (size_t character = 0; character < text.size(); ++character) {
        // A character that counts as a word has a space before it and one after.
        const std::u32string form = matching_form({&text[character], 1});
        for (size_t at = 0; at < form.size(); ++at) step(form[at], {word, character + at / 2});
      }
    }
  }

  // A hit replaces those inside it, and yields to one that it only overlaps.
  void note(const Hit& hit) {
    const auto inside =
        std::partition_point(hits.begin(), hits.end(), [&](const Hit& old) { return old.first < hit.first; });
    if (inside != hits.begin() && inside[-1].end > hit.first) return;
    hits.erase(inside, hits.end());
    hits.push_back(hit);
  }

  Hotwords::State state = Hotwords::kStart;
  std::vector<Place> places;
  std::vector<Hit> hits;
};

void replace(Words& words, Place first, Place end, const std::string& spelling) {
  std::u32string before = characters_of(words[first.word].text).substr(0, first.character);
  std::u32string after = characters_of(words[end.word].text).substr(end.character);
  const std::u32string phrase = characters_of(spelling);
  // "U.S." must not gain a second full stop.
  if (!after.empty() && after.front() == phrase.back()) after.erase(0, 1);
  if (!before.empty() && before.back() == phrase.front()) before.pop_back();
  const std::string text = encode_utf8(before + phrase + after);

  // A word starts with its space where joining would not put that back, as in Thai.
  if (static_cast<size_t>(std::count(text.begin() + 1, text.end(), ' ')) == end.word - first.word) {
    for (size_t word = first.word, at = 0; word <= end.word; ++word) {
      const std::string part = text.substr(at, text.find(' ', at + 1) - at);
      const bool needs_space = word == first.word || separator(words[word - 1].text, part.substr(1)).empty();
      words[word].text = part.substr(needs_space ? 0 : 1);
      at += part.size();
    }
    return;
  }
  const auto joined = words.begin() + static_cast<ptrdiff_t>(first.word);
  const auto rest = words.begin() + static_cast<ptrdiff_t>(end.word) + 1;
  joined->text = text;
  for (auto word = joined + 1; word != rest; ++word) {
    joined->tokens.insert(joined->tokens.end(), word->tokens.begin(), word->tokens.end());
  }
  words.erase(joined + 1, rest);
}

}  // namespace

void respell(const Hotwords& hotwords, Words& words) {
  if (hotwords.empty()) return;
  const Scan scan(hotwords, words);
  // From the back, so that the places of the others still hold.
  for (auto hit = scan.hits.rbegin(); hit != scan.hits.rend(); ++hit) {
    replace(words, scan.places[hit->first], scan.places[hit->end], hit->phrase->text);
  }
}

size_t words_in_open_match(const Hotwords& hotwords, const Words& words) {
  if (hotwords.empty() || words.empty()) return 0;
  // The last word may not be whole.
  const Scan scan(hotwords, Words(words.begin(), words.end() - 1));
  const int length = hotwords.open_length(scan.state);
  return length <= 1 ? 1 : words.size() - scan.places[scan.places.size() + 1 - length].word;
}

}  // namespace parakeet
