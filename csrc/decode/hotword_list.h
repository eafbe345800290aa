// Lists of hotwords as users write them, in a flag, a field or a file.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "decode/hotwords.h"

namespace parakeet {

// The other `Entry` of the parsers. Journals record a weight as it was written, which a float would round.
using ExactPhrase = std::pair<std::string, double>;

// Phrases with commas or line breaks between them. A repeated phrase keeps its first place and its last weight.
// Bytes that are not UTF-8 are dropped. Throws OptionError.
template <class Entry = Phrase>
std::vector<Entry> parse_hotword_list(std::string_view text);

// One phrase on each line, and comments that start with `#`. Throws TextError.
template <class Entry = Phrase>
std::vector<Entry> parse_hotword_file(std::string_view contents);

// The same rule for repeats, for several lists end to end.
std::vector<Phrase> merged_hotwords(const std::vector<Phrase>& phrases);

// The tidied text of a phrase that needs no parsing, or an empty one, which is to be left out. Throws OptionError.
std::string checked_hotword(std::string_view text, double weight);

// Whether the value of --hotwords is a file's name, and not a list.
bool names_hotword_file(std::string_view flag_value);

// Names the phrases that a model left out, briefly enough for an HTTP header. Empty if there are none.
std::string unspellable_warning(const std::vector<std::string>& phrases);

// Composes accents, makes spaces of any kind one, and drops what cannot be seen.
std::string tidied(std::string_view text);

// All of a file that is meant to be text. `read` gives that many bytes, or fewer at the end. Throws TextError.
std::string read_text(const std::function<std::string(size_t)>& read);

// A line of a UTF-8 file, without a byte order mark or the spaces around it. Throws TextError.
std::string checked_line(std::string_view line, size_t number);

}  // namespace parakeet
