#pragma once

#include <istream>
#include <vector>

#include "model/front_end.h"

namespace parakeet {

// Reads WAV and RF64 from front to back, so a pipe will do: integer, float, A-law and u-law. Throws AudioError.
class WavReader {
 public:
  explicit WavReader(std::istream& file);

  int64_t rate() const { return rate_; }
  // The channels mixed. Empty at the end, and valid until the next call.
  Clip read();
  // At the end: whether the header promised more.
  bool is_cut_off() const;

 private:
  // The number of bytes that there were.
  size_t fetch(size_t count);
  uint64_t number(size_t offset, int size) const;
  void read_format(uint64_t size);
  float sample(size_t offset) const;

  std::istream& file_;
  std::string bytes_;
  int64_t rate_ = 0;
  int encoding_ = 0;
  int channels_ = 0;
  int width_ = 0;
  uint64_t remaining_ = 0;
  bool may_run_on_ = false;  // The header promises nothing after the samples, so it may be out of date.
  std::vector<float> samples_;
  std::vector<float> mixed_;
};

}  // namespace parakeet
