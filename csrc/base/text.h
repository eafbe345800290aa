// The one rule for joining words, sentences and windows into text.
#pragma once

#include <string>
#include <string_view>

namespace parakeet {

// A space, or nothing: beside an empty text or a space, and between characters of scripts without spaces.
std::string_view separator(std::string_view left, std::string_view right);

inline void append_text(std::string& text, std::string_view more) { text.append(separator(text, more)).append(more); }

// Of anything that has a `text`.
template <class Iterator>
std::string joined_text(Iterator first, Iterator end) {
  std::string text;
  for (; first != end; ++first) append_text(text, first->text);
  return text;
}

template <class Parts>
std::string joined_text(const Parts& parts) {
  return joined_text(parts.begin(), parts.end());
}

// A word of a script such as Thai starts with the space before it, which the start of a text does not need.
std::string as_opening(const std::string& text);

// For text that goes out piece by piece.
class TextJoiner {
 public:
  // The piece, after what must come between it and the last.
  std::string add(const std::string& piece);

 private:
  std::string last_;
};

// For hotwords, which match whole words: folded, with a space on either side of each character that needs none.
std::u32string matching_form(std::u32string_view text);

// Makes white space of any kind one space, and drops it at both ends.
std::u32string squeezed(std::u32string_view text);

}  // namespace parakeet
