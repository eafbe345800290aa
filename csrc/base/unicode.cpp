#include "base/unicode.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace parakeet {
namespace {

// It lasts until the next.
struct Range {
  char32_t first;
  int properties;
};

struct Folding {
  char32_t character;
  char32_t folded;
};

struct Composition {
  char32_t base;
  char32_t accent;
  char32_t joined;
};

// The build writes it with third_party/unicode_tables.py.
#include <unicode_tables.inc>

constexpr char32_t kFirstNonAscii = 0x80;

// Zero if the two stay apart.
char32_t compose(char32_t base, char32_t accent) {
  // Hangul syllables are numbered by their 19 initials, 21 vowels and 28 finals.
  const char32_t initial = base - 0x1100, vowel = accent - 0x1161, syllable = base - 0xAC00, last = accent - 0x11A7;
  if (initial < 19 && vowel < 21) return 0xAC00 + (initial * 21 + vowel) * 28;
  if (syllable < 19 * 21 * 28 && syllable % 28 == 0 && last > 0 && last < 28) return base + last;
  const auto precedes = [=](const Composition& entry) {
    return std::pair(entry.base, entry.accent) < std::pair(base, accent);
  };
  const Composition* found = std::partition_point(std::begin(kCompositions), std::end(kCompositions), precedes);
  return found != std::end(kCompositions) && found->base == base && found->accent == accent ? found->joined : 0;
}

}  // namespace

std::optional<std::u32string> decode_utf8(std::string_view text) {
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
      return std::nullopt;
    }
    points += point;
  }
  return points;
}

std::string encode_utf8(std::u32string_view characters) {
  std::string text;
  for (const char32_t character : characters) {
    const int rest = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    text += static_cast<char>(rest == 0 ? character : 0xFF80 >> rest | character >> 6 * rest);
    for (int i = rest - 1; i >= 0; --i) text += static_cast<char>(0x80 | (character >> 6 * i & 0x3F));
  }
  return text;
}

bool has_property(char32_t character, int properties) {
  const Range* next = std::partition_point(std::begin(kRanges), std::end(kRanges),
                                           [=](const Range& range) { return range.first <= character; });
  return (next[-1].properties & properties) != 0;
}

char32_t fold(char32_t character) {
  if (character < kFirstNonAscii && (character | 32) >= 'a' && (character | 32) <= 'z') return character | 32;
  const Folding* found = std::partition_point(std::begin(kFoldings), std::end(kFoldings),
                                              [=](const Folding& folding) { return folding.character < character; });
  if (found != std::end(kFoldings) && found->character == character) return found->folded;
  return has_property(character, kPunctuation) ? ' ' : character;
}

std::u32string fold(std::u32string text) {
  for (char32_t& character : text) character = fold(character);
  return text;
}

std::u32string composed(std::u32string_view text) {
  std::u32string result;
  for (const char32_t character : text) {
    const char32_t joined = character < kFirstNonAscii || result.empty() ? 0 : compose(result.back(), character);
    if (joined != 0) result.pop_back();
    result += joined != 0 ? joined : character;
  }
  return result;
}

}  // namespace parakeet
