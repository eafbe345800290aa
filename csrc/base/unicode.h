// The little of Unicode that the engine needs.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace parakeet {

// Nothing unless the text is strict UTF-8.
std::optional<std::u32string> decode_utf8(std::string_view text);
std::string encode_utf8(std::u32string_view characters);

bool is_punctuation(char32_t character);

// Lower case for Latin, Greek and Cyrillic, and a space for punctuation.
char32_t fold(char32_t character);
std::u32string fold(std::u32string text);

}  // namespace parakeet
