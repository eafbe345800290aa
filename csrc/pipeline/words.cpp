#include "pipeline/words.h"

#include <algorithm>

#include "base/unicode.h"

namespace parakeet {
namespace {

bool is_spaced(const Piece& piece) { return piece.text.rfind(' ', 0) == 0; }

// Spaces before the first word are dropped, unless they belong to the unknown piece.
void append(std::string& text, const Piece& piece) {
  text.append(piece.text, text.empty() && !piece.is_markup && is_spaced(piece) ? 1 : 0);
}

// NeMo has other rules for a model of single characters. Only a SentencePiece vocabulary holds markup: `<unk>`.
bool spells_characters(const Model& model) {
  return std::none_of(model.vocabulary.begin(), model.vocabulary.end(), [](auto& piece) { return piece.is_markup; });
}

// Takes one word for each character. Spaces part words and take no time, unless a mark follows them.
Words joined_characters(const Model& model, Words characters) {
  Words words;
  size_t spaces = 0;
  for (Word& character : characters) {
    Token& token = character.tokens.front();
    const bool is_space = token.text == " ";
    const bool is_mark = model.vocabulary[token.id].is_mark;
    const bool follows_word = !words.empty() && !words.back().text.empty();
    if (words.empty() || (follows_word && spaces > 0 && !is_space && !is_mark)) words.emplace_back();
    Word& word = words.back();
    if (is_space && follows_word) token.start = token.end = word.end();
    if (is_mark && spaces > 0) word.text.append(spaces - 1, ' ');
    if (!is_space) word.text += token.text;
    spaces = is_space ? spaces + 1 : 0;
    word.tokens.push_back(std::move(token));
  }
  return words;
}

std::string_view without_space(const Piece& piece) {
  return std::string_view(piece.text).substr(is_spaced(piece) ? 1 : 0);
}

// A mark between a space and the next letter belongs to that word: a minus, an apostrophe, a Spanish question's start.
bool is_opening_mark(const Piece& piece, bool follows_space, const Piece* next) {
  const std::string_view mark = without_space(piece);
  if (std::string_view("¿¡「『（").find(mark) != std::string_view::npos) return true;
  const bool touches_next = next && !is_spaced(*next) && !next->is_mark && !next->is_markup;
  return (mark == "-" || mark == "'") && follows_space && touches_next;
}

// In a script without spaces each piece counts as a word, so that windows, segments and cues can part there.
bool parts_without_space(const Word& word, const Piece& piece) {
  const std::string_view text = without_space(piece);
  if (text.empty() || !separator(word.text, text).empty() || word.folded().empty()) return false;
  return !has_property(characters_of(text).front(), kCombining | (piece.is_mark ? 0 : kPunctuation));
}

// A word's first token has a space where the text has one. The word has it too, where joining would not put it back.
// That holds for the first word too, which may continue an earlier window's text.
Word begin_word(const Words& before, const Piece& piece, bool follows_space, Token& token) {
  const std::string_view text = without_space(piece);
  const char32_t first = characters_of(text)[0];
  const bool joins = before.empty() ? has_property(first, kUnspaced) : separator(before.back().text, text).empty();
  const bool keeps_space = joins && follows_space && has_property(first, kSpacedPhrases);
  token.text = std::string(joins && !keeps_space ? "" : " ").append(text);
  return {keeps_space ? token.text : std::string(text), {}};
}

}  // namespace

float Word::confidence() const {
  float lowest = 1;
  for (const Token& token : tokens) lowest = std::min(lowest, token.confidence);
  return lowest;
}

std::u32string Word::folded() const {
  std::u32string plain = fold(characters_of(text));
  plain.erase(std::remove(plain.begin(), plain.end(), ' '), plain.end());
  return plain;
}

void Word::confine(int64_t earliest, int64_t latest) {
  for (Token& token : tokens) {
    earliest = token.start = std::clamp(token.start, earliest, latest);
    token.end = std::clamp(token.end, earliest, latest);
  }
}

std::string tagged_language(const Model& model, const Emissions& emissions) {
  for (auto emission = emissions.rbegin(); emission != emissions.rend(); ++emission) {
    if (const std::string& language = model.vocabulary[emission->id].language; !language.empty()) return language;
  }
  return "";
}

Marker last_marker(const Model& model, const Emissions& emissions) {
  return emissions.empty() ? Marker::kNone : model.vocabulary[emissions.back().id].marker;
}

Words nemo_words(const SearchConfig& config, const Emissions& emissions) {
  const Model& model = config.model;
  const int64_t step = model.frame_samples();
  const bool has_durations = config.transducer && !config.transducer->durations().empty();
  const bool spells = spells_characters(model);
  Words words;
  const Emission* previous = nullptr;
  for (const Emission& emission : emissions) {
    const Piece& piece = model.vocabulary[emission.id];
    Token token{emission.id, piece.text, emission.frame * step, (emission.frame + emission.frames) * step,
                emission.confidence};
    if (!config.transducer) {
      token.end = token.start;
      token.start = (previous ? previous->frame : std::max(0, emission.frame - 1)) * step;
      if (previous && piece.starts_with_mark) token.end = token.start;
    } else if (has_durations && previous && piece.is_mark) {
      token.start = token.end = words.back().end();
    }
    if (words.empty() || piece.opens_word || spells) words.emplace_back();
    append(words.back().text, piece);
    words.back().tokens.push_back(std::move(token));
    previous = &emission;
  }
  return spells ? joined_characters(model, std::move(words)) : words;
}

std::string nemo_text(const Model& model, const Emissions& emissions) {
  const bool spells = spells_characters(model);
  std::string text;
  for (const Emission& emission : emissions) {
    const Piece& piece = model.vocabulary[emission.id];
    // One space before a punctuation mark goes, whichever piece it came with.
    const size_t mark = text.size() + piece.text.find_first_not_of(' ');
    const bool follows_text = !text.empty();
    if (spells) {
      text += piece.text;
    } else {
      append(text, piece);
    }
    if (piece.starts_with_mark && follows_text && text[mark - 1] == ' ') text.erase(mark - 1, 1);
  }
  return text;
}

Words clean_words(const Model& model, const Emissions& emissions, int64_t origin, int64_t start, int64_t end) {
  const auto time = [&](int frame) { return std::clamp(origin + int64_t{frame} * model.frame_samples(), start, end); };
  Words words;
  bool has_space = false;
  for (const Emission& emission : emissions) {
    const Piece& piece = model.vocabulary[emission.id];
    if (piece.text == " ") has_space = true;
    if (!makes_token(piece)) continue;
    Token token{emission.id, piece.text, time(emission.frame), time(emission.frame + emission.frames),
                emission.confidence};
    const Piece* next = &emission == &emissions.back() ? nullptr : &model.vocabulary[(&emission)[1].id];
    const bool follows_space = has_space || is_spaced(piece);
    const bool opens_word = follows_space || words.empty();
    if (piece.is_mark && !is_opening_mark(piece, opens_word, next)) {
      // Punctuation is often decided long after its word.
      if (words.empty()) continue;
      token.start = token.end = words.back().end();
      token.text = without_space(piece);
      words.back().text += token.text;
    } else if (opens_word || parts_without_space(words.back(), piece)) {
      words.push_back(begin_word(words, piece, follows_space, token));
    } else {
      words.back().text += token.text;
    }
    has_space = false;
    words.back().tokens.push_back(std::move(token));
  }
  return words;
}

}  // namespace parakeet
