#include "capi/wav_trailers.h"

namespace parakeet {
namespace {

constexpr size_t kLongestTrailer = 16 << 20;  // A tag may hold a picture.
constexpr size_t kLongestPadding = 1 << 16;
constexpr int kMostTags = 64;
constexpr uint64_t kNewestId3 = 4;
constexpr size_t kSearchedBytes = 1 << 12;

constexpr std::string_view kWavMagics[] = {"RIFF", "RF64"};
constexpr std::string_view kTagMagics[] = {"ID3", "TAG", "APETAGEX", "LIST", "id3 "};
constexpr std::string_view kOtherAudioMagics[] = {"RIFF", "RIFX", "FORM", "fLaC", "OggS"};

template <class Magics>
bool has_any(Lookahead& input, size_t offset, const Magics& magics) {
  return std::any_of(std::begin(magics), std::end(magics),
                     [&](std::string_view magic) { return input.has(offset, magic); });
}

// The first offset below `count` that has one of the magics and passes the test, or else `count`.
template <class Magics, class Test>
size_t find_first(Lookahead& input, size_t count, const Magics& magics, const Test& test) {
  for (const std::string_view magic : magics) {
    for (size_t offset = 0; (offset = input.peek(0, count + magic.size()).find(magic, offset)) < count; ++offset) {
      if (test(input, offset)) count = offset;
    }
  }
  return count;
}

// Of the ID3 or APE tag, or else of the RIFF chunk, that may start there. 0 if none can.
uint64_t metadata_size(Lookahead& input, size_t offset) {
  const std::string head(input.peek(offset, 16));
  if (head.size() < 8) return 0;
  if (input.has(offset, "TAG")) return input.has(offset, "TAG+") && input.has(offset + 227, "TAG") ? 227 : 128;
  if (head.size() == 16 && input.has(offset, "APETAGEX")) return 32 + little_endian(head.substr(12, 4));
  if (head.size() >= 10 && input.has(offset, "ID3") && little_endian(head.substr(3, 2)) <= kNewestId3) {
    uint64_t size = 0;
    for (const char byte : head.substr(6, 4)) size = size << 7 | (byte & 0x7F);
    const bool has_footer = (head[5] & 0x10) != 0;
    return size + (has_footer ? 20 : 10);
  }
  const bool is_named = std::all_of(head.begin(), head.begin() + 4, [](char c) { return c >= ' ' && c <= '~'; });
  return is_named ? 8 + little_endian(head.substr(4, 4)) : 0;
}

// Whether metadata and zeros lead from there exactly to the end or to another WAV. Samples may look like a tag's
// start, but hardly like that.
bool is_trailer(Lookahead& input, size_t offset) {
  int tags = 0;
  for (size_t zeros = 0; !input.ends_by(offset) && !starts_wav(input, offset);) {
    const bool is_zero = input.peek(offset, 1).front() == 0;
    const uint64_t size = is_zero ? 1 : metadata_size(input, offset);
    zeros += is_zero;
    tags += !is_zero;
    if (size == 0 || offset + size > kLongestTrailer || zeros > kLongestPadding || tags > kMostTags) return false;
    offset += size;
    if (input.ends_by(offset - 1)) return false;
  }
  return true;
}

}  // namespace

bool starts_wav(Lookahead& input, size_t offset) {
  return has_any(input, offset, kWavMagics) && input.has(offset + 8, "WAVE");
}

bool samples_continue(Lookahead& input, size_t offset) {
  return !has_any(input, offset, kTagMagics) && !has_any(input, offset, kOtherAudioMagics) &&
         !is_trailer(input, offset);
}

size_t sample_bytes(Lookahead& input, size_t count, bool is_size_known) {
  count = find_first(input, count, kWavMagics, starts_wav);
  return is_size_known ? count : find_first(input, count, kTagMagics, is_trailer);
}

void skip_metadata(Lookahead& input, uint64_t riff_end) {
  while (!input.ends_by(0) && !starts_wav(input)) {
    const std::string_view next = input.peek(0, kSearchedBytes);
    const size_t zeros = std::min(next.find_first_not_of('\0'), next.size());
    const uint64_t size = zeros > 0 ? zeros : metadata_size(input, 0);
    if (size == 0) return;
    const bool is_promised = input.position() + size <= riff_end;
    if (zeros == 0 && !is_promised && !has_any(input, 0, kTagMagics) && !is_trailer(input, 0)) return;
    input.skip(size);
  }
}

void skip_to_next_wav(Lookahead& input) {
  while (const size_t count = sample_bytes(input, input.peek(0, kSearchedBytes).size(), true)) input.skip(count);
}

}  // namespace parakeet
