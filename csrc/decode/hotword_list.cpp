#include "decode/hotword_list.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "base/unicode.h"
#include "decode/hotword_syntax.h"

namespace parakeet {
namespace {

using hotword_syntax::abridged;
using hotword_syntax::in_quotes;

constexpr double kLargestWeight = 100;
constexpr size_t kLongestPhrase = 200;  // In characters.
constexpr size_t kMostNamed = 5;
constexpr size_t kBlockBytes = 1 << 16;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::u32string decode_leniently(std::string_view text) {
  std::u32string characters;
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text[0]);
    const size_t expected = 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0);
    size_t size = 1;
    while (size < std::min(expected, text.size()) && (text[size] & 0xC0) == 0x80) ++size;
    characters += decode_utf8(text.substr(0, size)).value_or(std::u32string{hotword_syntax::kUndecodable});
    text.remove_prefix(size);
  }
  return characters;
}

std::u32string tidied(std::u32string_view text) {
  std::u32string result(text);
  const auto is_invisible = [](char32_t character) { return !has_property(character, kPrintable | kSpace); };
  result.erase(std::remove_if(result.begin(), result.end(), is_invisible), result.end());
  return composed(squeezed(result));
}

std::u32string checked(std::u32string_view text, double weight) {
  std::u32string phrase = tidied(text);
  if (phrase.empty()) return phrase;
  if (std::isnan(weight) || weight < 0 || weight > kLargestWeight) {
    throw OptionError("the weight of the hotword ", in_quotes(phrase), " is ", weight, ", outside 0 to ",
                      kLargestWeight);
  }
  if (phrase.size() > kLongestPhrase) {
    throw OptionError("the hotword ", abridged(phrase), " is longer than ", kLongestPhrase, " characters");
  }
  return phrase;
}

template <class Item>
std::vector<Item> merged(const std::vector<Item>& items) {
  std::vector<Item> result;
  std::map<decltype(Item::text), size_t> places;
  for (const auto& item : items) {
    const auto [place, is_new] = places.emplace(item.text, result.size());
    if (is_new) result.push_back(item);
    result[place->second].weight = item.weight;
  }
  return result;
}

template <class Entry>
std::vector<Entry> entries(const std::vector<hotword_syntax::Item>& items) {
  std::vector<Entry> result;
  for (const auto& item : merged(items)) {
    if (item.text.empty()) continue;
    auto& [text, weight] = result.emplace_back();
    text = encode_utf8(item.text);
    weight = item.weight;
  }
  return result;
}

}  // namespace

template <class Entry>
std::vector<Entry> parse_hotword_list(std::string_view text) {
  auto items = merged(hotword_syntax::parse_text(decode_leniently(text)));
  for (auto& item : items) item.text = checked(item.text, item.weight);
  return entries<Entry>(items);
}

template <class Entry>
std::vector<Entry> parse_hotword_file(std::string_view contents) {
  std::vector<hotword_syntax::Item> items;
  for (size_t start = 0, number = 1; start < contents.size(); ++number) {
    const size_t end = std::min(contents.find_first_of("\r\n", start), contents.size());
    const std::u32string line = characters_of(checked_line(contents.substr(start, end - start), number));
    start = end + (contents.substr(end, 2) == "\r\n" ? 2 : 1);
    if (hotword_syntax::is_comment(line)) continue;
    try {
      const auto [text, weight] = hotword_syntax::parse_line(line);
      items.push_back({checked(text, weight), weight});
    } catch (const OptionError& error) {
      throw TextError("line ", number, ": ", error.what());
    }
  }
  return entries<Entry>(items);
}

template std::vector<Phrase> parse_hotword_list(std::string_view);
template std::vector<ExactPhrase> parse_hotword_list(std::string_view);
template std::vector<Phrase> parse_hotword_file(std::string_view);
template std::vector<ExactPhrase> parse_hotword_file(std::string_view);

std::vector<Phrase> merged_hotwords(const std::vector<Phrase>& phrases) { return merged(phrases); }

std::string checked_hotword(std::string_view text, double weight) {
  return encode_utf8(checked(decode_leniently(text), weight));
}

bool names_hotword_file(std::string_view flag_value) {
  const size_t dot = flag_value.rfind('.');
  if (dot == std::string_view::npos) return false;
  const std::u32string suffix = fold(characters_of(flag_value.substr(dot + 1)));
  return suffix == U"txt" || suffix == U"tsv" || suffix == U"csv";
}

std::string unspellable_warning(const std::vector<std::string>& phrases) {
  std::string message;
  for (size_t i = 0; i < std::min(phrases.size(), kMostNamed); ++i) {
    message += i == 0 ? "this model's vocabulary cannot spell the hotwords " : ", ";
    message += abridged(decode_leniently(phrases[i]));
  }
  if (phrases.size() > kMostNamed) message += concat(" and ", phrases.size() - kMostNamed, " more");
  return message;
}

std::string tidied(std::string_view text) { return encode_utf8(tidied(decode_leniently(text))); }

std::string read_text(const std::function<std::string(size_t)>& read) {
  std::string text = read(kBlockBytes);
  // A recording that is given by mistake may not fit in memory.
  if (text.size() == kBlockBytes && text.find('\0') != std::string::npos) throw TextError("it is not UTF-8 text");
  for (std::string block = read(kBlockBytes); !block.empty(); block = read(kBlockBytes)) text += block;
  return text;
}

std::string checked_line(std::string_view line, size_t number) {
  if (line.substr(0, kByteOrderMark.size()) == kByteOrderMark) line.remove_prefix(kByteOrderMark.size());
  const std::optional<std::u32string> text = decode_utf8(line);
  if (!text) throw TextError("line ", number, " is not UTF-8; save the file in that encoding");
  if (line.find('\0') != std::string_view::npos) {
    throw TextError("line ", number, " has a null character; save the file as UTF-8");
  }
  return encode_utf8(hotword_syntax::trimmed(*text));
}

}  // namespace parakeet
