#include "base/text.h"

#include "base/unicode.h"

namespace parakeet {
namespace {

bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

bool is_unspaced(std::string_view character) {
  return character.size() > 1 && has_property(characters_of(character)[0], kUnspaced);
}

}  // namespace

std::string_view separator(std::string_view left, std::string_view right) {
  if (left.empty() || right.empty() || left.back() == ' ' || right.front() == ' ') return "";
  size_t last = left.size() - 1;
  while (last > 0 && is_continuation(left[last])) --last;
  size_t second = 1;
  while (second < right.size() && is_continuation(right[second])) ++second;
  return is_unspaced(left.substr(last)) && is_unspaced(right.substr(0, second)) ? "" : " ";
}

std::string as_opening(const std::string& text) {
  const bool parts_phrases = text[0] == ' ' && has_property(characters_of(text.substr(1))[0], kSpacedPhrases);
  return text.substr(parts_phrases ? 1 : 0);
}

std::string TextJoiner::add(const std::string& piece) {
  std::string text = last_.empty() ? as_opening(piece) : std::string(separator(last_, piece)) + piece;
  if (!piece.empty()) last_ = piece;
  return text;
}

std::u32string matching_form(std::u32string_view text) {
  std::u32string form;
  for (const char32_t character : text) {
    const char32_t folded = fold(character);
    form += folded > 'z' && has_property(folded, kUnspaced) ? std::u32string{' ', folded, ' '} : std::u32string{folded};
  }
  return form;
}

std::u32string squeezed(std::u32string_view text) {
  std::u32string result;
  bool follows_space = false;
  for (const char32_t character : text) {
    const bool is_space = has_property(character, kSpace);
    if (!is_space && follows_space && !result.empty()) result += ' ';
    if (!is_space) result += character;
    follows_space = is_space;
  }
  return result;
}

}  // namespace parakeet
