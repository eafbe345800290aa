#include "capi/wav_reader.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/errors.h"
#include "capi/wav_trailers.h"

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
constexpr uint64_t kLargePlaceholderSize = uint64_t{1} << 62;
constexpr uint64_t kMiscountedBytes = 64;
constexpr float kLoudestRunOn = 32768;  // Some writers scale floats like 16-bit integers.

float expand_g711(int byte, bool is_a_law) {
  const int code = is_a_law ? byte ^ 0x55 : ~byte;
  const int exponent = code >> 4 & 7;
  const int fraction = code & 15;
  const int a_law = exponent == 0 ? 16 * fraction + 8 : (16 * fraction + 264) << (exponent - 1);
  const int magnitude = is_a_law ? a_law : ((8 * fraction + 132) << exponent) - 132;
  return static_cast<float>(byte >= 128 ? magnitude : -magnitude) / 32768;
}

}  // namespace

WavReader::WavReader(std::istream& file) : input_(file) {
  if (!starts_wav(input_)) throw AudioError("not a little-endian WAV file");
  read_header();
}

void WavReader::read_header() {
  const uint64_t start = input_.position();
  riff_end_ = start + 8 + little_endian(input_.peek(4, 4));
  input_.skip(12);
  channels_ = 0;
  uint64_t large_size = 0;
  for (int chunks = 0; !input_.ends_by(7); ++chunks) {
    if (chunks > kMostChunks) throw AudioError("the WAV header is damaged");
    const std::string name(input_.peek(0, 4));
    const uint64_t size = little_endian(input_.peek(4, 4));
    input_.skip(8);
    if (name == "data") {
      if (channels_ == 0) throw AudioError("the samples come before their format");
      const bool is_known = large_size > 0 ? large_size < kLargePlaceholderSize : size < kPlaceholderSize;
      const uint64_t stated = large_size > 0 ? large_size : size;
      remaining_ = is_known ? std::optional(stated) : std::nullopt;
      may_run_on_ = stated == 0 || input_.position() + stated + kMiscountedBytes >= riff_end_;
      has_run_on_ = false;
      return;
    }
    if (name == "fmt ") read_format(input_.peek(0, std::min(size, kLongestFormat)));
    if (name == "ds64" && size >= 16) {
      riff_end_ = start + 8 + little_endian(input_.peek(0, 8));
      large_size = little_endian(input_.peek(8, 8));
    }
    input_.skip(size + size % 2);
  }
  throw AudioError("the WAV file ends before its samples");
}

void WavReader::read_format(std::string_view format) {
  if (format.size() < 16) throw AudioError("the WAV header is damaged");
  const auto field = [&](size_t offset) { return static_cast<int>(little_endian(format.substr(offset, 2))); };
  encoding_ = field(field(0) == kExtensible && format.size() >= 26 ? 24 : 0);
  channels_ = field(2);
  rate_ = checked_rate(static_cast<double>(little_endian(format.substr(4, 4))));
  if (channels_ < 1 || channels_ > kMostChannels)
    throw AudioError(channels_, " channels are outside 1 to ", kMostChannels);
  width_ = field(12) / channels_;
  const bool is_known = (encoding_ == kInteger && width_ >= 1 && width_ <= 8) ||
                        (encoding_ == kFloat && (width_ == 4 || width_ == 8)) ||
                        ((encoding_ == kALaw || encoding_ == kMuLaw) && width_ == 1);
  if (!is_known) throw AudioError("WAV encoding ", encoding_, " with ", width_, " bytes a sample is not supported");
}

float WavReader::sample(uint64_t bits) const {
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

AudioBlock WavReader::read() {
  if (remaining_ && *remaining_ < frame_bytes() && std::exchange(may_run_on_, false)) {
    has_run_on_ = samples_continue(input_, *remaining_);
    if (has_run_on_) remaining_.reset();
  }
  const size_t wanted = std::min<uint64_t>(kBlockFrames * frame_bytes(), remaining_.value_or(UINT64_MAX));
  const size_t found = sample_bytes(input_, input_.peek(0, wanted).size(), remaining_.has_value());
  const std::string_view bytes = input_.peek(0, found - found % frame_bytes());
  samples_.resize(bytes.size() / width_);
  for (size_t index = 0; index < samples_.size(); ++index) {
    samples_[index] = sample(little_endian(bytes.substr(index * width_, width_)));
  }
  // Bytes that the header does not vouch for must not make the whole file fail.
  const auto is_sound = [](float value) { return std::abs(value) <= kLoudestRunOn; };
  if (has_run_on_ && !std::all_of(samples_.begin(), samples_.end(), is_sound)) {
    const size_t sound = std::find_if_not(samples_.begin(), samples_.end(), is_sound) - samples_.begin();
    samples_.resize(sound - sound % channels_);
  }
  input_.skip(samples_.size() * width_);
  if (remaining_) *remaining_ -= samples_.size() * width_;
  return {samples_.data(), static_cast<int64_t>(samples_.size()) / channels_, channels_, rate_};
}

bool WavReader::next_part() {
  is_cut_off_ |= remaining_.value_or(0) > std::max<uint64_t>(kMiscountedBytes, frame_bytes());
  const size_t partial_frame = std::min<uint64_t>(remaining_.value_or(0), frame_bytes());
  input_.skip(sample_bytes(input_, partial_frame, true));
  skip_metadata(input_, riff_end_);
  const uint64_t start = input_.position();
  for (;;) {
    skip_to_next_wav(input_);
    const uint64_t skipped = input_.position() - start;
    const bool is_over = input_.ends_by(0);
    try {
      if (!is_over) read_header();
    } catch (const AudioError&) {
      continue;  // The other parts are still worth having.
    }
    if (skipped > kMiscountedBytes) unread_bytes_ += skipped;
    return !is_over;
  }
}

std::vector<std::string> WavReader::warnings() const {
  std::vector<std::string> lost;
  if (is_cut_off_) lost.emplace_back("is cut off");
  if (unread_bytes_ > 0) {
    lost.push_back(concat("has ", unread_bytes_, " of its ", input_.position(), " bytes in a form that was not read"));
  }
  return lost;
}

}  // namespace parakeet
