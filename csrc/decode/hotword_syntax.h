// Finds the phrases and weights in the lines of a list, in linear time. hotword_list.h tidies and checks them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace parakeet::hotword_syntax {

// Stands for bytes that are not UTF-8. As a surrogate, it has no properties.
constexpr char32_t kUndecodable = 0xDFFF;

struct Item {
  std::u32string text;
  double weight = 1;
};

// Whether a line holds no phrase.
bool is_comment(std::u32string_view line);
// A line of a file: one phrase, which may hold any commas if it is in quotes or has a weight.
Item parse_line(std::u32string_view line);
// A string. It is read like a file, unless half of its lines or more have commas between phrases.
std::vector<Item> parse_text(std::u32string_view text);

// Without white space at either end.
std::u32string_view trimmed(std::u32string_view text);
// For a message: all of a phrase in quotes, and its start.
std::string in_quotes(std::u32string_view phrase);
std::string abridged(std::u32string_view phrase);

}  // namespace parakeet::hotword_syntax
