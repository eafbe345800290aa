// The little of Unicode that the engine needs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace parakeet {

// Nothing unless the text is strict UTF-8.
std::optional<std::u32string> decode_utf8(std::string_view text);
// For text that is known to be.
inline std::u32string characters_of(std::string_view text) { return decode_utf8(text).value_or(U""); }
std::string encode_utf8(std::u32string_view characters);

enum Property : uint16_t {
  kLetter = 1 << 0,
  kNumber = 1 << 1,
  kLowerCase = 1 << 2,
  kCombining = 1 << 3,
  kPunctuation = 1 << 4,
  kSpace = 1 << 5,
  kPrintable = 1 << 6,
  kUnspaced = 1 << 7,       // Of a script that puts no spaces between words, such as Chinese, Japanese or Thai.
  kSpacedPhrases = 1 << 8,  // Of one of those that does between phrases, such as Thai.
};
// Whether it has any of them.
bool has_property(char32_t character, int properties);

// Negative unless it is a decimal digit.
int digit_value(char32_t character);

// Lower case, and a space for punctuation.
char32_t fold(char32_t character);
std::u32string fold(std::u32string text);

// Normalisation form C: letters are joined with their accents.
std::u32string composed(std::u32string_view text);

}  // namespace parakeet
