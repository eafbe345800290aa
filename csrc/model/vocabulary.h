#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace parakeet {

enum class Marker : uint8_t { kNone, kEndOfUtterance, kEndOfBackchannel };

struct Piece {
  std::string text;         // As it reads, with a space where it starts a word.
  bool opens_word = false;  // It has that space, and is not punctuation.
  bool is_mark = false;     // Apart from that space, it is one punctuation mark.
  bool is_markup = false;   // A tag, or the unknown piece.
  bool starts_with_mark = false;
  Marker marker = Marker::kNone;
  std::string language{};   // Of a tag that names one.
  std::u32string folded{};  // Its `matching_form`. Empty for markup.

  bool has_letters() const { return folded.find_first_not_of(' ') != std::u32string::npos; }
};

// Throws ModelError unless the pieces are UTF-8.
std::vector<Piece> read_vocabulary(const std::vector<std::string>& pieces);

// Every folded character once, in order.
std::u32string characters_of(const std::vector<Piece>& vocabulary);

}  // namespace parakeet
