#include "base/unicode.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace parakeet {
namespace {

// It lasts until the next.
struct Range {
  char32_t first;
  int value;
};

struct Folding {
  char32_t character;
  char32_t folded;
};

struct Decomposition {
  char32_t character;
  char32_t base;
  char32_t accent;  // Or zero.
};

struct Composition {
  char32_t base;
  char32_t accent;
  char32_t joined;
};

// The build writes it with third_party/unicode_tables.py.
#include <unicode_tables.inc>

constexpr char32_t kFirstNonAscii = 0x80;

template <size_t kCount>
int value_in(const Range (&ranges)[kCount], char32_t character) {
  const auto has_begun = [=](const Range& range) { return range.first <= character; };
  return std::partition_point(std::begin(ranges), std::end(ranges), has_begun)[-1].value;
}

// Null unless the table has a row for it.
template <class Row, size_t kCount>
const Row* row_in(const Row (&rows)[kCount], char32_t character) {
  const auto precedes = [=](const Row& row) { return row.character < character; };
  const Row* found = std::partition_point(std::begin(rows), std::end(rows), precedes);
  return found != std::end(rows) && found->character == character ? found : nullptr;
}

int combining_class(char32_t character) { return value_in(kCombiningClasses, character); }

// NFD, except that Hangul syllables stay whole.
std::u32string decomposed(std::u32string_view text) {
  std::u32string parts;
  for (const char32_t character : text) {
    const size_t first = parts.size();
    parts += character;
    while (const Decomposition* split = row_in(kDecompositions, parts[first])) {
      parts[first] = split->base;
      if (split->accent != 0) parts.insert(first + 1, 1, split->accent);
    }
  }
  const auto is_starter = [](char32_t character) { return combining_class(character) == 0; };
  for (auto end = parts.begin(); end != parts.end();) {
    const auto first = std::find_if_not(end, parts.end(), is_starter);
    end = std::find_if(first, parts.end(), is_starter);
    std::stable_sort(first, end, [](char32_t a, char32_t b) { return combining_class(a) < combining_class(b); });
  }
  return parts;
}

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

bool has_property(char32_t character, int properties) { return (value_in(kRanges, character) & properties) != 0; }

int digit_value(char32_t character) { return value_in(kDigitValues, character); }

char32_t fold(char32_t character) {
  if (character < kFirstNonAscii && (character | 32) >= 'a' && (character | 32) <= 'z') return character | 32;
  if (const Folding* found = row_in(kFoldings, character)) return found->folded;
  return has_property(character, kPunctuation) ? ' ' : character;
}

std::u32string fold(std::u32string text) {
  for (char32_t& character : text) character = fold(character);
  return text;
}

std::u32string composed(std::u32string_view text) {
  if (std::all_of(text.begin(), text.end(), [](char32_t character) { return character < kFirstNonAscii; })) {
    return std::u32string(text);
  }
  std::u32string result;
  size_t starter = std::u32string::npos;
  for (const char32_t character : decomposed(text)) {
    const int rank = combining_class(character);
    const bool reaches_starter =
        starter != std::u32string::npos && (starter + 1 == result.size() || combining_class(result.back()) < rank);
    if (const char32_t joined = reaches_starter ? compose(result[starter], character) : 0; joined != 0) {
      result[starter] = joined;
      continue;
    }
    if (rank == 0) starter = result.size();
    result += character;
  }
  return result;
}

}  // namespace parakeet
