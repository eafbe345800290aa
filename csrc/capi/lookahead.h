#pragma once

#include <algorithm>
#include <cstdint>
#include <istream>
#include <string>
#include <string_view>

#include "base/errors.h"

namespace parakeet {

// Shows the bytes that come next in a file or a pipe, and waits for no more than were asked for. Throws AudioError.
class Lookahead {
 public:
  explicit Lookahead(std::istream& file) : file_(file) {}

  uint64_t position() const { return position_; }

  // Shorter at the end of the file, and valid until the next call.
  std::string_view peek(size_t offset, size_t count) {
    if (const size_t held = held_.size(); held < offset + count && file_) {
      held_.resize(offset + count);
      file_.read(held_.data() + held, static_cast<std::streamsize>(held_.size() - held));
      if (file_.bad()) throw AudioError("it cannot be read");
      held_.resize(held + file_.gcount());
    }
    return std::string_view(held_).substr(std::min(offset, held_.size()), count);
  }
  bool has(size_t offset, std::string_view bytes) { return peek(offset, bytes.size()) == bytes; }
  bool ends_by(size_t offset) { return peek(offset, 1).empty(); }

  void skip(uint64_t count) {
    const size_t held = std::min<uint64_t>(count, held_.size());
    held_.erase(0, held);
    position_ += held;
    if (count > held) position_ += file_.ignore(static_cast<std::streamsize>(count - held)).gcount();
  }

 private:
  std::istream& file_;
  std::string held_;
  uint64_t position_ = 0;
};

inline uint64_t little_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t index = bytes.size(); index-- > 0;) value = value << 8 | static_cast<uint8_t>(bytes[index]);
  return value;
}

}  // namespace parakeet
