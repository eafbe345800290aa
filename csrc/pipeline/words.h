// From a decoder's emissions to timed words.
#pragma once

#include <string>
#include <vector>

#include "base/text.h"
#include "decode/search.h"

namespace parakeet {

// Times count samples from the start of the recording.
struct Token {
  int id;
  std::string text;
  int64_t start;
  int64_t end;
  float confidence;
};

struct Word {
  std::string text;
  std::vector<Token> tokens;

  int64_t start() const { return tokens.front().start; }
  int64_t end() const { return tokens.back().end; }
  float confidence() const;
  // Without the case and punctuation that the edge of a window changes.
  std::u32string folded() const;
  // Also puts the tokens in order.
  void confine(int64_t earliest, int64_t latest);
};
using Words = std::vector<Word>;

// That of the last language tag, if there is one.
std::string tagged_language(const Model& model, const Emissions& emissions);

// That of the last emission.
Marker last_marker(const Model& model, const Emissions& emissions);

// NeMo's words and times, and its text, which is not always those words with spaces between.
Words nemo_words(const SearchConfig& config, const Emissions& emissions);
std::string nemo_text(const Model& model, const Emissions& emissions);

// Words without markup, timed where they were emitted, but between `start` and `end`. Frame 0 is at `origin`.
Words clean_words(const Model& model, const Emissions& emissions, int64_t origin, int64_t start, int64_t end);
// Whether that can make a token of the piece.
inline bool makes_token(const Piece& piece) { return !piece.is_markup && piece.text != " "; }

}  // namespace parakeet
