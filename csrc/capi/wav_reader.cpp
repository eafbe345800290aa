#include "capi/wav_reader.h"

#include <algorithm>
#include <cstring>

#include "base/errors.h"
#include "pipeline/channels.h"

namespace parakeet {
namespace {

constexpr int kInteger = 1;
constexpr int kFloat = 3;
constexpr int kALaw = 6;
constexpr int kMuLaw = 7;
constexpr int kExtensible = 0xFFFE;

constexpr int kMostChunks = 10000;  // Before the samples. A run of zeros reads as empty ones.
constexpr size_t kBlockFrames = 8192;
constexpr uint64_t kLongestFormat = 1024;
constexpr uint64_t kPlaceholderSize = 0x7F000000;  // Writers that cannot go back leave at least this.
constexpr uint64_t kMiscountedBytes = 64;

float expand_g711(int byte, bool is_a_law) {
  const int code = is_a_law ? byte ^ 0x55 : ~byte;
  const int exponent = code >> 4 & 7;
  const int fraction = code & 15;
  const int a_law = exponent == 0 ? 16 * fraction + 8 : (16 * fraction + 264) << (exponent - 1);
  const int magnitude = is_a_law ? a_law : ((8 * fraction + 132) << exponent) - 132;
  return static_cast<float>(byte >= 128 ? magnitude : -magnitude) / 32768;
}

}  // namespace

WavReader::WavReader(std::istream& file) : file_(file) {
  if (fetch(12) < 12 || (bytes_.rfind("RIFF", 0) != 0 && bytes_.rfind("RF64", 0) != 0) || bytes_.substr(8) != "WAVE") {
    throw AudioError("not a little-endian WAV file");
  }
  const uint64_t stated = number(4, 4) + 8;
  uint64_t large_size = 0;
  for (uint64_t offset = 12, chunks = 0; fetch(8) == 8; ++chunks) {
    if (chunks > kMostChunks) throw AudioError("the WAV header is damaged");
    const std::string name = bytes_.substr(0, 4);
    const uint64_t size = number(4, 4);
    uint64_t unread = size + size % 2;
    offset += 8 + unread;
    if (name == "data") {
      if (channels_ == 0) throw AudioError("the samples come before their format");
      remaining_ = large_size > 0 ? large_size : size >= kPlaceholderSize ? UINT64_MAX : size;
      may_run_on_ = large_size == 0 && (size == 0 || offset + kMiscountedBytes >= stated);
      return;
    }
    if (name == "fmt " || name == "ds64") unread -= fetch(std::min(size, kLongestFormat));
    if (name == "fmt ") read_format(bytes_.size());
    if (name == "ds64" && bytes_.size() >= 16) large_size = number(8, 8);
    file_.ignore(static_cast<std::streamsize>(unread));
  }
  throw AudioError("the WAV file ends before its samples");
}

void WavReader::read_format(uint64_t size) {
  if (size < 16) throw AudioError("the WAV header is damaged");
  encoding_ = static_cast<int>(number(number(0, 2) == kExtensible && size >= 26 ? 24 : 0, 2));
  channels_ = static_cast<int>(number(2, 2));
  rate_ = static_cast<int64_t>(number(4, 4));
  if (channels_ < 1 || channels_ > kMostChannels)
    throw AudioError(channels_, " channels are outside 1 to ", kMostChannels);
  width_ = static_cast<int>(number(12, 2)) / channels_;
  const bool is_known = (encoding_ == kInteger && width_ >= 1 && width_ <= 8) ||
                        (encoding_ == kFloat && (width_ == 4 || width_ == 8)) ||
                        ((encoding_ == kALaw || encoding_ == kMuLaw) && width_ == 1);
  if (!is_known) throw AudioError("WAV encoding ", encoding_, " with ", width_, " bytes a sample is not supported");
}

size_t WavReader::fetch(size_t count) {
  bytes_.resize(count);
  file_.read(bytes_.data(), static_cast<std::streamsize>(count));
  if (file_.bad()) throw AudioError("it cannot be read");
  bytes_.resize(file_.gcount());
  return bytes_.size();
}

uint64_t WavReader::number(size_t offset, int size) const {
  uint64_t value = 0;
  while (size-- > 0) value = value << 8 | static_cast<uint8_t>(bytes_[offset + size]);
  return value;
}

float WavReader::sample(size_t offset) const {
  const uint64_t bits = number(offset, width_);
  if (encoding_ == kFloat) {
    double wide = 0;
    float narrow = 0;
    std::memcpy(width_ == 8 ? static_cast<void*>(&wide) : &narrow, &bits, width_);
    return width_ == 8 ? static_cast<float>(std::clamp(wide, -1e30, 1e30)) : narrow;
  }
  if (encoding_ != kInteger) return expand_g711(static_cast<int>(bits), encoding_ == kALaw);
  // Single bytes are unsigned.
  return static_cast<float>(static_cast<int64_t>((width_ == 1 ? bits ^ 128 : bits) << (64 - 8 * width_))) * 0x1p-63F;
}

Clip WavReader::read() {
  const size_t frame_bytes = static_cast<size_t>(channels_) * width_;
  const bool runs_on = remaining_ < frame_bytes && may_run_on_;
  if (runs_on) remaining_ = UINT64_MAX;
  remaining_ -= fetch(std::min<uint64_t>(kBlockFrames, remaining_ / frame_bytes) * frame_bytes);
  // A block that is not even full is a tag, or padding.
  const bool is_trailer = runs_on && !mixed_.empty() && (file_.eof() || bytes_.rfind("ID3", 0) == 0);
  if (is_trailer) remaining_ = 0;
  may_run_on_ &= !runs_on;

  mixed_.resize(is_trailer ? 0 : bytes_.size() / frame_bytes);
  samples_.resize(mixed_.size() * channels_);
  for (size_t index = 0; index < samples_.size(); ++index) samples_[index] = sample(index * width_);
  Mixer mixer(channels_);
  mixer.judge(samples_.data(), mixed_.size());
  mixer.mix(samples_.data(), mixed_.size(), mixed_.data());
  return {mixed_.data(), static_cast<int64_t>(mixed_.size())};
}

// What is left of an unknown size is still enormous.
bool WavReader::is_cut_off() const { return remaining_ > kMiscountedBytes && remaining_ < UINT64_MAX / 2; }

}  // namespace parakeet
