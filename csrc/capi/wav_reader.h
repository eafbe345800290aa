#pragma once

#include <optional>
#include <vector>

#include "audio/converter.h"
#include "capi/lookahead.h"

namespace parakeet {

// Reads WAV and RF64 from front to back, so a pipe will do: integer, float, A-law and u-law. Files that were joined
// end to end are parts, each with its own format. Throws AudioError.
class WavReader {
 public:
  explicit WavReader(std::istream& file);

  // Empty at the end of a part, and valid until the next call.
  AudioBlock read();
  // At the end of a part: moves to the next, if there is one.
  bool next_part();
  // After the last part: what was lost, in words that follow the file's name.
  std::vector<std::string> warnings() const;

 private:
  void read_header();
  void read_format(std::string_view format);
  float sample(uint64_t bits) const;
  size_t frame_bytes() const { return static_cast<size_t>(channels_) * width_; }

  Lookahead input_;
  int rate_ = 0;
  int encoding_ = 0;
  int channels_ = 0;
  int width_ = 0;
  uint64_t riff_end_ = 0;
  std::optional<uint64_t> remaining_;  // Bytes of samples, if the header can be believed.
  bool may_run_on_ = false;            // The header promises nothing after the samples, so it may be out of date.
  bool has_run_on_ = false;
  bool is_cut_off_ = false;
  uint64_t unread_bytes_ = 0;
  std::vector<float> samples_;
};

}  // namespace parakeet
