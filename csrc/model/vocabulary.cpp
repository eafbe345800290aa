#include "model/vocabulary.h"

#include <algorithm>
#include <set>
#include <string_view>

#include "base/errors.h"
#include "base/text.h"
#include "base/unicode.h"

namespace parakeet {
namespace {

constexpr std::string_view kWordStart = "\u2581";
constexpr size_t kLongestPiece = 1024;

std::u32string code_points(std::string_view text) {
  std::optional<std::u32string> characters = decode_utf8(text);
  if (!characters) throw ModelError("the vocabulary is not UTF-8");
  return std::move(*characters);
}

// "<en-US>" gives "en-US".
std::string language_of_tag(std::string_view piece) {
  const size_t dash = piece.find('-');
  const bool is_locale = piece.size() <= 8 && (dash == 3 || dash == 4) && piece.size() == dash + 4 && piece[0] == '<';
  return is_locale ? std::string(piece.substr(1, piece.size() - 2)) : "";
}

bool is_wrapped(std::string_view piece) {
  return piece.size() > 2 &&
         ((piece.front() == '<' && piece.back() == '>') || (piece.front() == '[' && piece.back() == ']'));
}

std::string spelled(std::string piece) {
  if (piece == "<unk>") return " \u2047 ";
  for (size_t at = piece.find(kWordStart); at != std::string::npos; at = piece.find(kWordStart, at)) {
    piece.replace(at, kWordStart.size(), " ");
  }
  return piece;
}

}  // namespace

std::vector<Piece> read_vocabulary(const std::vector<std::string>& pieces) {
  // As in NeMo, the marks are those that occur inside words.
  std::set<char32_t> marks;
  for (const std::string& piece : pieces) {
    if (piece.size() > kLongestPiece) throw ModelError("a piece of the vocabulary has over ", kLongestPiece, " bytes");
    if (piece.rfind(kWordStart, 0) == 0 || piece.rfind("##", 0) == 0 || is_wrapped(piece)) continue;
    for (const char32_t character : code_points(piece)) {
      if (has_property(character, kPunctuation)) marks.insert(character);
    }
  }
  std::vector<Piece> vocabulary;
  vocabulary.reserve(pieces.size());
  for (const std::string& stored : pieces) {
    Piece& piece = vocabulary.emplace_back(Piece{spelled(stored)});
    const std::u32string points = code_points(piece.text);
    const size_t lead = !points.empty() && points.front() == ' ' ? 1 : 0;
    piece.starts_with_mark = points.size() > lead && marks.count(points[lead]) != 0;
    piece.is_mark = piece.starts_with_mark && points.size() == lead + 1;
    piece.opens_word = lead == 1 && !piece.is_mark;
    // A tag may have been learnt with the start of a word before it.
    const std::string_view bare =
        std::string_view(stored).substr(stored.rfind(kWordStart, 0) == 0 ? kWordStart.size() : 0);
    piece.is_markup = is_wrapped(bare);
    if (!piece.is_markup) piece.folded = matching_form(points);
    if (piece.is_markup) piece.language = language_of_tag(bare);
    if (bare == "<EOU>") piece.marker = Marker::kEndOfUtterance;
    if (bare == "<EOB>") piece.marker = Marker::kEndOfBackchannel;
  }
  return vocabulary;
}

std::u32string characters_of(const std::vector<Piece>& vocabulary) {
  std::u32string characters;
  for (const Piece& piece : vocabulary) characters += piece.folded;
  std::sort(characters.begin(), characters.end());
  characters.erase(std::unique(characters.begin(), characters.end()), characters.end());
  return characters;
}

}  // namespace parakeet
