#pragma once

#include <string>
#include <vector>

namespace parakeet {

struct Piece {
  std::string text;         // As it reads, with a space where it starts a word.
  bool opens_word = false;  // It has that space, and is not punctuation.
  bool is_mark = false;     // Apart from that space, it is one punctuation mark.
  bool is_markup = false;   // A tag, or the unknown piece.
  bool starts_with_mark = false;
};

// Throws ModelError unless the pieces are UTF-8.
std::vector<Piece> read_vocabulary(const std::vector<std::string>& pieces);

}  // namespace parakeet
