#include "pipeline/words.h"

#include <algorithm>
#include <cctype>

namespace parakeet {
namespace {

// Spaces before the first word are dropped, unless they belong to the unknown piece.
void append(std::string& text, const Piece& piece) {
  text.append(piece.text, text.empty() && !piece.is_markup && piece.text.rfind(' ', 0) == 0 ? 1 : 0);
}

// Spanish opens questions and exclamations with marks that belong to the next word.
bool is_opening_mark(const Piece& piece) {
  return piece.is_mark &&
         (piece.text.find("\u00BF") != std::string::npos || piece.text.find("\u00A1") != std::string::npos);
}

}  // namespace

float Word::confidence() const {
  float lowest = 1;
  for (const Token& token : tokens) lowest = std::min(lowest, token.confidence);
  return lowest;
}

Words nemo_words(const Model& model, Head head, const Emissions& emissions) {
  const int64_t step = model.frame_samples();
  const bool has_durations = head == Head::kTransducer && !model.transducer.value().durations().empty();
  Words words;
  const Emission* previous = nullptr;
  for (const Emission& emission : emissions) {
    const Piece& piece = model.vocabulary[emission.id];
    Token token{emission.id, piece.text, emission.frame * step, (emission.frame + emission.frames) * step,
                emission.confidence};
    if (head == Head::kCtc) {
      token.end = token.start;
      token.start = (previous ? previous->frame : std::max(0, emission.frame - 1)) * step;
      if (previous && piece.starts_with_mark) token.end = token.start;
    } else if (has_durations && previous && piece.is_mark) {
      token.start = token.end = words.back().end();
    }
    if (words.empty() || piece.opens_word) words.emplace_back();
    append(words.back().text, piece);
    words.back().tokens.push_back(std::move(token));
    previous = &emission;
  }
  return words;
}

std::string nemo_text(const Model& model, const Words& words) {
  std::string text;
  for (const Word& word : words) {
    for (const Token& token : word.tokens) {
      const Piece& piece = model.vocabulary[token.id];
      // One space before a punctuation mark goes, whichever piece it came with.
      const size_t mark = text.size() + piece.text.find_first_not_of(' ');
      const bool follows_text = !text.empty();
      append(text, piece);
      if (piece.starts_with_mark && follows_text && text[mark - 1] == ' ') text.erase(mark - 1, 1);
    }
  }
  return text;
}

Words clean_words(const Model& model, const Emissions& emissions, int64_t origin, int64_t start, int64_t end) {
  const auto time = [&](int frame) { return std::clamp(origin + int64_t{frame} * model.frame_samples(), start, end); };
  Words words;
  bool in_word = false;
  for (const Emission& emission : emissions) {
    const Piece& piece = model.vocabulary[emission.id];
    if (piece.is_markup) continue;
    if (piece.text == " ") {
      in_word = false;
      continue;
    }
    Token token{emission.id, piece.text, time(emission.frame), time(emission.frame + emission.frames),
                emission.confidence};
    if (piece.is_mark && !is_opening_mark(piece)) {
      // Punctuation is often decided long after its word.
      if (words.empty()) continue;
      token.start = token.end = words.back().end();
      token.text.erase(0, token.text.find_first_not_of(' '));
    } else if (!in_word || piece.text.rfind(' ', 0) == 0) {
      if (piece.text.rfind(' ', 0) != 0) token.text.insert(0, " ");
      words.emplace_back();
    }
    in_word = true;
    Word& word = words.back();
    word.text.append(token.text, word.tokens.empty() ? 1 : 0);
    word.tokens.push_back(std::move(token));
  }
  return words;
}

}  // namespace parakeet
