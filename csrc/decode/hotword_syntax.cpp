#include "decode/hotword_syntax.h"

#include <algorithm>

#include "base/errors.h"
#include "base/unicode.h"
#include "decode/decimal.h"

namespace parakeet::hotword_syntax {
namespace {

using Text = std::u32string_view;
using Texts = std::vector<Text>;

constexpr size_t kNone = Text::npos;
constexpr size_t kMostQuoted = 30;  // In characters.
constexpr Text kSeparators = U",;\uFF0C\uFF1B\u3001";
constexpr Text kLineBreaks = U"\n\r\v\f\x1C\x1D\x1E\x85\u2028\u2029";
constexpr Text kNameSuffixes[] = {U"Inc", U"Ltd", U"LLC", U"Corp", U"Co", U"Jr", U"Sr", U"D.C"};

bool contains(Text text, char32_t character) { return text.find(character) != kNone; }
bool is_space(char32_t character) { return has_property(character, kSpace); }
bool is_digit(char32_t character) { return digit_value(character) >= 0; }
bool is_word(char32_t character) { return character == '_' || has_property(character, kLetter | kNumber); }

// Removes the prefix, if it is there.
bool take(Text& text, Text prefix) {
  const bool is_there = text.substr(0, prefix.size()) == prefix;
  if (is_there) text.remove_prefix(prefix.size());
  return is_there;
}

bool take_one_of(Text& text, Text choices) {
  return !text.empty() && contains(choices, text[0]) && take(text, text.substr(0, 1));
}

// Removes all leading digits, and tells whether their count is in the range.
bool take_digits(Text& text, size_t fewest, size_t most = kNone) {
  const size_t count = std::find_if_not(text.begin(), text.end(), is_digit) - text.begin();
  text.remove_prefix(count);
  return count >= fewest && count <= most;
}

bool starts_with(Text text, Text prefix) { return take(text, prefix); }
bool is_digits(Text text, size_t fewest, size_t most = kNone) {
  return take_digits(text, fewest, most) && text.empty();
}

bool is_digits_and(Text text, Text marks) {
  const auto fits = [=](char32_t character) { return is_digit(character) || contains(marks, character); };
  return !text.empty() && std::all_of(text.begin(), text.end(), fits);
}

bool is_number(Text text) {
  take_one_of(text, U"+-");
  return is_digits_and(text, U".,");
}

template <class Predicate>
Text trimmed_of(Text text, Predicate is_dropped) {
  while (!text.empty() && is_dropped(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_dropped(text.back())) text.remove_suffix(1);
  return text;
}

// Empty cells leave separators behind.
Text unpadded(Text line) {
  return trimmed_of(line, [](char32_t character) {
    return contains(kSeparators, character) || contains(U" \t\u00A0\uFEFF", character);
  });
}

Text unbulleted(Text item) {
  Text rest = item;
  if (!take_one_of(rest, U"-*\u2022") || rest.empty() || !is_space(rest[0])) return item;
  return rest.substr(std::find_if_not(rest.begin(), rest.end(), is_space) - rest.begin());
}

Texts split(Text text, Text separators) {
  Texts parts;
  for (size_t start = 0; start < text.size(); start += parts.back().size() + 1) {
    parts.push_back(text.substr(start, text.find_first_of(separators, start) - start));
  }
  return parts;
}

std::u32string joined(Texts::const_iterator first, Texts::const_iterator end, Text separator) {
  std::u32string text;
  for (auto part = first; part != end; ++part) text.append(part == first ? U"" : separator).append(*part);
  return text;
}

// Each of the next four gives the length of what it names, or zero if the text does not start with that.

// Text in double quotes, within which a quote is doubled.
size_t quotation_length(Text text) {
  if (!starts_with(text, U"\"")) return 0;
  size_t quote = text.find('"', 1);
  while (quote != kNone && starts_with(text.substr(quote), U"\"\"")) quote = text.find('"', quote + 2);
  return quote == kNone ? 0 : quote + 1;
}

// ":1,5"
size_t comma_weight_length(Text text) {
  Text rest = text;
  if (!take_one_of(rest, U":|\t")) return 0;
  take(rest, U" ");
  const bool fits = take_digits(rest, 1) && take(rest, U",") && take_digits(rest, 1, 2);
  return fits && (rest.empty() || contains(U",;", rest[0])) ? text.size() - rest.size() : 0;
}

// " 5, 2024"
size_t date_length(Text text) {
  Text rest = text;
  const bool fits = take(rest, U" ") && take_digits(rest, 1, 2) && (take(rest, U", 19") || take(rest, U", 20")) &&
                    take_digits(rest, 2, 2);
  return fits && (rest.empty() || !is_word(rest[0])) ? text.size() - rest.size() : 0;
}

// ", Inc."
size_t name_suffix_length(Text text) {
  for (const Text suffix : kNameSuffixes) {
    Text rest = text;
    if (!take(rest, U", ") || !take(rest, suffix)) continue;
    take(rest, U".");
    if (rest.empty() || contains(U",;:|\t\"", rest[0])) return text.size() - rest.size();
  }
  return 0;
}

// Finds numbers such as 1,000,000 in a line, from left to right.
class GroupedNumbers {
 public:
  explicit GroupedNumbers(Text line) : line_(line) {}

  size_t length_at(size_t at) {
    if (at < scanned_ || (at > 0 && (is_word(line_[at - 1]) || contains(U":|.", line_[at - 1])))) return 0;
    Text rest = line_.substr(at);
    if (!take_digits(rest, 1, 3)) return 0;
    const size_t groups_start = line_.size() - rest.size();
    while (starts_with(rest, U",") && is_digits(rest.substr(1, 3), 3)) rest.remove_prefix(4);
    scanned_ = line_.size() - rest.size();
    return scanned_ > groups_start && (rest.empty() || !is_digit(rest[0])) ? scanned_ - at : 0;
  }

 private:
  Text line_;
  size_t scanned_ = 0;  // Groups that end badly do so from any start, and trying each would take quadratic time.
};

// Splits a line at the separators that are no part of a phrase or a weight.
Texts items_of(Text line) {
  line = unpadded(line);
  Texts items;
  GroupedNumbers numbers(line);
  for (size_t at = 0; at < line.size(); ++at) {
    const size_t start = at, first = std::min(line.find_first_not_of(' ', at), line.size());
    if (const size_t length = quotation_length(line.substr(first))) at = first + length;
    while (at < line.size()) {
      const Text rest = line.substr(at);
      const size_t length =
          std::max({comma_weight_length(rest), numbers.length_at(at), date_length(rest), name_suffix_length(rest)});
      if (length == 0 && contains(kSeparators, rest[0])) break;
      at += std::max<size_t>(length, 1);
    }
    if (const Text item = trimmed(line.substr(start, at - start)); !item.empty()) items.push_back(item);
  }
  return items;
}

bool has_weight_column(const Texts& items) {
  if (items.size() < 2 || is_number(items[0])) return false;
  const std::u32string cell = joined(items.begin() + 1, items.end(), U",");
  Text rest = cell;
  take(rest, U"\"");
  if (!take_digits(rest, 1, 2) || (take_one_of(rest, U".,") && !take_digits(rest, 1))) return false;
  return rest.empty() || rest == U"\"";
}

// Takes the quotes off the cells that tabs separate.
std::u32string unquoted(Text item) {
  std::u32string result;
  for (size_t at = 0; at < item.size();) {
    const size_t end = at + (at == 0 || item[at - 1] == '\t' ? quotation_length(item.substr(at)) : 0);
    if (end > at && (end == item.size() || contains(U"\t:|", item[end]))) {
      for (++at; at < end - 1; at += item[at] == '"' ? 2 : 1) result += item[at];
      at = end;
    } else {
      result += item[at++];
    }
  }
  return result;
}

// No book has one beyond 150, so "Boeing 747:2" has a weight.
bool is_chapter(Text word) {
  return is_digits(word, 1, 2) || word == U"150" ||
         (take(word, U"1") && take_one_of(word, U"01234") && is_digits(word, 1, 1));
}

// Whether the colon between the two belongs to a ratio, a standard's year, a verse or a time.
bool is_inner_colon(Text before, Text after) {
  if (!before.empty() && is_digit(before.back()) && is_digits(after, 4, 4)) return true;
  if (is_digits_and(before, U".") && is_digits_and(after, U".")) return true;
  Text word = before.substr(std::find_if(before.rbegin(), before.rend(), is_space).base() - before.begin());
  if (word.size() < before.size() && is_chapter(word) && is_digits(after, 1)) return true;
  return take_digits(word, 1, 2) && take(word, U":") && is_digits(word, 2, 2) && is_digits(after, 2, 2);
}

[[noreturn]] void refuse_columns(Text line) {
  throw OptionError("the hotword ", abridged(line),
                    " looks like several columns; give a line one phrase, and a weight after a colon,"
                    " or put the phrase in double quotes");
}

// Reads `phrase`, `phrase:weight`, `phrase|weight`, or the two with a tab between.
Item parse_item(Text written) {
  const bool opens_quote = starts_with(written, U"\"");
  if (opens_quote && std::count(written.begin(), written.end(), U'"') % 2 != 0) {
    // A sheet's cell that goes on in the next line.
    throw OptionError("the hotword ", abridged(written), " has no closing quote on its line");
  }
  const Texts cells = split(written, U"\t");
  if (std::count_if(cells.begin(), cells.end(), [](Text cell) { return !trimmed(cell).empty(); }) > 2)
    refuse_columns(written);

  std::u32string item(trimmed(unquoted(unbulleted(written))));
  std::replace(item.begin(), item.end(), U'\t', U'|');
  const size_t mark = item.rfind(contains(item, '|') ? '|' : ':');
  if (mark == kNone) return {item};
  const Text before = Text(item).substr(0, mark), after = Text(item).substr(mark + 1), weight = trimmed(after);
  const bool is_quoted = opens_quote && written.find(U"\":") != kNone;
  if (item[mark] == ':' && (!is_number(weight) || (!is_quoted && is_inner_colon(before, after)))) return {item};

  const Text phrase = trimmed_of(trimmed(before), [](char32_t character) { return contains(U" |", character); });
  const std::optional<double> number = parse_decimal(weight);
  if (!number)
    throw OptionError("the weight of the hotword ", in_quotes(phrase), " is ", in_quotes(weight), ", not a number");
  if (phrase.empty()) throw OptionError("the weight ", encode_utf8(weight), " has no hotword before it");
  return {std::u32string(phrase), *number};
}

}  // namespace

bool is_comment(Text line) {
  line = unpadded(line);
  // Excel reads a file's delimiter from a line such as `sep=;`.
  return line.empty() || line == U"sep=" || starts_with(line, U"#") || starts_with(line, U"```");
}

Item parse_line(Text line) {
  line = unpadded(line);
  const Texts items = items_of(line);
  Item item = parse_item(line);
  if (items.size() > 1 && item.text == unbulleted(line)) {
    const bool is_prose =
        items.size() == 2 && joined(items.begin(), items.end(), U", ") == line && !has_weight_column(items);
    if (!is_prose) refuse_columns(line);  // As a phrase, it would never be heard.
  }
  return item;
}

std::vector<Item> parse_text(Text text) {
  Texts lines = split(trimmed(text), kLineBreaks);
  if (lines.size() > 1) lines.erase(std::remove_if(lines.begin(), lines.end(), is_comment), lines.end());
  std::vector<Texts> rows(lines.size());
  std::transform(lines.begin(), lines.end(), rows.begin(), items_of);
  const size_t with_commas = std::count_if(rows.begin(), rows.end(), [](const Texts& row) { return row.size() > 1; });

  std::vector<Item> items;
  if (2 * with_commas < rows.size()) {
    for (const Text line : lines) items.push_back(parse_line(line));
    return items;
  }
  const auto weighted = std::find_if(rows.begin(), rows.end(), has_weight_column);
  if (weighted != rows.end()) refuse_columns(lines[weighted - rows.begin()]);
  for (const Texts& row : rows) {
    for (const Text item : row) items.push_back(parse_item(item));
  }
  return items;
}

Text trimmed(Text text) { return trimmed_of(text, is_space); }

std::string in_quotes(Text phrase) {
  std::u32string shown(phrase);
  // A null character would end the message.
  const auto is_unwritable = [](char32_t character) { return character == 0 || character == kUndecodable; };
  std::replace_if(shown.begin(), shown.end(), is_unwritable, U'\uFFFD');
  return "'" + encode_utf8(shown) + "'";
}

std::string abridged(Text phrase) {
  return in_quotes(std::u32string(phrase.substr(0, kMostQuoted)) + (phrase.size() > kMostQuoted ? U"..." : U""));
}

}  // namespace parakeet::hotword_syntax
