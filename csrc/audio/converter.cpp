#include "audio/converter.h"

#include <cmath>
#include <iomanip>

#include "base/errors.h"

namespace parakeet {
namespace {

constexpr float kLargestSample = 1e12F;  // Its power still fits a float.

bool is_bad(float sample) { return !(std::abs(sample) <= kLargestSample); }

}  // namespace

int checked_rate(double rate) {
  if (rate >= kLowestRate && rate <= kHighestRate) return static_cast<int>(std::lround(rate));
  throw AudioError("a sample rate of ", std::setprecision(12), rate, " Hz is outside ", kLowestRate, " to ",
                   kHighestRate);
}

AudioConverter::AudioConverter(const Kernels& kernels, int rate, std::optional<int> channel, const MixPolicy& policy)
    : kernels_(kernels), rate_(rate), channel_(channel), policy_(policy) {
  if (channel && *channel < 0) throw OptionError("channel is ", *channel, ", but channels are counted from 0");
}

void AudioConverter::check(const AudioBlock& block) const {
  checked_rate(block.rate);
  if (block.frames < 0 || (block.frames > 0 && !block.samples)) {
    throw AudioError("the samples are NULL, or their count is negative");
  }
  if (block.channels < 1 || (block.channels > kMostChannels && !channel_)) {
    throw AudioError(block.channels, " channels are outside 1 to ", kMostChannels);
  }
  if (channel_ && *channel_ >= block.channels) {
    throw AudioError("there is no channel ", *channel_, ": it has ", block.channels, ", counted from 0");
  }
  const int64_t count = block.frames * block.channels;
  // Counting vectorises, and finding does not.
  if (std::count_if(block.samples, block.samples + count, [](float sample) { return is_bad(sample); }) == 0) return;
  for (int64_t at = channel_.value_or(0); at < count; at += channel_ ? block.channels : 1) {
    if (!is_bad(block.samples[at])) continue;
    const int64_t frame = at / block.channels;
    throw AudioError(std::isnan(block.samples[at]) ? "a NaN" : "an infinite or absurdly large", " sample at ",
                     std::fixed, std::setprecision(2), seconds_ + static_cast<double>(frame) / block.rate, " s");
  }
}

Clip AudioConverter::convert(const AudioBlock& block) {
  output_.clear();
  if (block.frames == 0) return {nullptr, 0};
  if (block.rate != source_rate_ || block.channels != source_channels_) {
    flush();
    if (block.rate != rate_) resampler_.emplace(kernels_, block.rate, rate_);
    if (block.channels > 1 && !channel_) mixer_.emplace(block.channels, block.rate, policy_);
    source_rate_ = block.rate;
    source_channels_ = block.channels;
  }
  seconds_ += static_cast<double>(block.frames) / block.rate;
  if (block.channels == 1 && !resampler_ && output_.empty()) return {block.samples, block.frames};

  mono_.clear();
  if (mixer_) {
    mixer_->mix(block.samples, block.frames, mono_);
  } else if (block.channels > 1) {
    mono_.resize(block.frames);
    const float* chosen = block.samples + channel_.value_or(0);
    for (int64_t frame = 0; frame < block.frames; ++frame) mono_[frame] = chosen[frame * block.channels];
  }
  block.channels == 1 ? resample(block.samples, block.frames) : resample(mono_.data(), mono_.size());
  return {output_.data(), static_cast<int64_t>(output_.size())};
}

Clip AudioConverter::finish() {
  output_.clear();
  flush();
  seconds_ = 0;
  return {output_.data(), static_cast<int64_t>(output_.size())};
}

void AudioConverter::resample(const float* mono, size_t count) {
  if (resampler_) return resampler_->convert(mono, count, output_);
  output_.insert(output_.end(), mono, mono + count);
}

void AudioConverter::flush() {
  mono_.clear();
  if (mixer_) mixer_->flush(mono_);
  resample(mono_.data(), mono_.size());
  if (resampler_) resampler_->flush(output_);
  mixer_.reset();
  resampler_.reset();
  source_rate_ = 0;
}

}  // namespace parakeet
