#include "transcript/writer.h"

#include <iomanip>
#include <utility>

#include "base/errors.h"
#include "base/unicode.h"

namespace parakeet {
namespace {

std::string timestamp(int64_t milliseconds, char decimal_mark) {
  return concat(std::setfill('0'), std::setw(2), milliseconds / 3600000, ':', std::setw(2), milliseconds / 60000 % 60,
                ':', std::setw(2), milliseconds / 1000 % 60, decimal_mark, std::setw(3), milliseconds % 1000);
}

std::string timing(const Cue& cue, char decimal_mark) {
  return timestamp(cue.start, decimal_mark) + " --> " + timestamp(cue.end, decimal_mark);
}

std::string replaced(std::string text, char unwanted, const std::string& replacement) {
  for (size_t at = text.find(unwanted); at != std::string::npos; at = text.find(unwanted, at + replacement.size())) {
    text.replace(at, 1, replacement);
  }
  return text;
}

// Whether players would take the character at `at`, with what follows, for a tag or for a timing line's arrow.
bool opens_markup(const std::u32string& text, size_t at) {
  const auto next = [&](size_t distance) { return at + distance < text.size() ? text[at + distance] : U'\0'; };
  const auto is_name = [&](size_t distance) {
    return next(distance) == '_' || has_property(next(distance), kLetter | kNumber);
  };
  switch (text[at]) {
    case '<':
      return next(1) == '/' || ((next(1) | 32) >= 'a' && (next(1) | 32) <= 'z') || text.find('>', at) != text.npos;
    case '{':
      return next(1) == '\\' || (is_name(1) && (next(2) == ':' || next(2) == '}')) ||
             (next(1) == '/' && is_name(2) && next(3) == '}');
    default:
      return text[at] == '-' && at > 0 && text[at - 1] == '-' && next(1) == '>';
  }
}

// SRT has no escapes. An invisible word joiner keeps players from seeing markup.
std::string srt_text(const std::string& text) {
  const std::u32string characters = characters_of(text);
  std::u32string safe;
  for (size_t at = 0; at < characters.size(); ++at) {
    safe += characters[at];
    if (opens_markup(characters, at)) safe += U'\u2060';
  }
  return encode_utf8(safe);
}

std::string vtt_text(const std::string& text) {
  return replaced(replaced(replaced(text, '&', "&amp;"), '<', "&lt;"), '>', "&gt;");
}

// An apostrophe keeps a spreadsheet from running text as a formula.
std::string tsv_row(const Segment& segment) {
  std::string text = encode_utf8(squeezed(characters_of(segment.text)));
  if (text.find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find('"') != std::string::npos) text = '"' + replaced(text, '"', R"("")") + '"';
  return concat(std::fixed, std::setprecision(3), segment.start, '\t', segment.end, '\t', text, '\n');
}

}  // namespace

Writer::Writer(const std::string& format, const SegmentPolicy& segments, const CuePolicy& cues)
    : segmenter_(segments), layout_(cues) {
  if (format == "srt") {
    format_ = Format::kSrt;
  } else if (format == "vtt") {
    format_ = Format::kVtt;
    header_ = "WEBVTT\n\n";
  } else if (format == "tsv") {
    format_ = Format::kTsv;
    header_ = "start\tend\ttext\n";
  } else if (format != "txt") {
    throw OptionError("there is no format '", format, "'; choose from: txt, srt, vtt, tsv");
  }
}

std::string Writer::add(const std::string& text, const TimedWords& words, double done) {
  return format_ == Format::kText ? joiner_.add(text) : add_segments(segmenter_.add(words, done));
}

std::string Writer::add_segments(const Segments& segments) {
  std::string part = std::exchange(header_, "");
  for (const Segment& segment : segments) {
    if (format_ == Format::kText) part += joiner_.add(segment.text);
    if (format_ == Format::kTsv) part += tsv_row(segment);
    if (format_ != Format::kSrt && format_ != Format::kVtt) continue;
    for (const Cue& cue : layout_.add(segment)) {
      part += format_ == Format::kSrt ? concat(++cues_, '\n', timing(cue, ','), '\n', srt_text(cue.text), "\n\n")
                                      : concat(timing(cue, '.'), '\n', vtt_text(cue.text), "\n\n");
    }
  }
  return part;
}

std::string Writer::finish() { return format_ == Format::kText ? "\n" : add_segments(segmenter_.finish()); }

}  // namespace parakeet
