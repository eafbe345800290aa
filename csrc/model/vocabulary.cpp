#include "model/vocabulary.h"

#include <set>
#include <string_view>

#include "base/errors.h"
#include "model/punctuation.h"

namespace parakeet {
namespace {

constexpr std::string_view kWordStart = "\u2581";

// Strict, because the text goes on to Python and to JSON.
std::u32string code_points(std::string_view text) {
  std::u32string points;
  for (size_t at = 0; at < text.size();) {
    const auto lead = static_cast<unsigned char>(text[at++]);
    const int rest = (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0);
    char32_t point = rest == 0 ? lead : lead & (0x3F >> rest);
    bool valid = lead < 0x80 || (rest > 0 && lead < 0xF8);
    for (int i = 0; i < rest && valid; ++i, ++at) {
      valid = at < text.size() && (text[at] & 0xC0) == 0x80;
      if (valid) point = point << 6 | (text[at] & 0x3F);
    }
    constexpr char32_t kLowest[] = {0, 0x80, 0x800, 0x10000};
    if (!valid || point < kLowest[rest] || point > 0x10FFFF || (point >= 0xD800 && point < 0xE000)) {
      throw ModelError("the vocabulary is not UTF-8");
    }
    points += point;
  }
  return points;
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
    if (piece.rfind(kWordStart, 0) == 0 || piece.rfind("##", 0) == 0 || is_wrapped(piece)) continue;
    for (const char32_t character : code_points(piece)) {
      if (is_punctuation(character)) marks.insert(character);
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
    piece.is_markup = is_wrapped(stored);
  }
  return vocabulary;
}

}  // namespace parakeet
