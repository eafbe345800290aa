// Text, SRT, WebVTT and TSV, piece by piece. Users' text stays text in each.
#pragma once

#include "transcript/cues.h"

namespace parakeet {

// Each method returns the next part of one recording's document.
class Writer {
 public:
  // "txt", "srt", "vtt" or "tsv". Throws OptionError.
  explicit Writer(const std::string& format, const SegmentPolicy& segments = {}, const CuePolicy& cues = {});

  // The members of a Result that a document shows.
  std::string add(const std::string& text, const TimedWords& words, double done);
  // Instead of that, for segments that are known.
  std::string add_segments(const Segments& segments);
  std::string finish();

 private:
  enum class Format : uint8_t { kText, kSrt, kVtt, kTsv };

  Format format_ = Format::kText;
  std::string header_;  // Until it has been given.
  TextJoiner joiner_;
  Segmenter segmenter_;
  CueLayout layout_;
  int64_t cues_ = 0;
};

}  // namespace parakeet
