#include "capi/resampler.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/errors.h"

namespace parakeet {
namespace {

constexpr int kLowestRate = 1000;
constexpr int kHighestRate = 768000;
constexpr int kMostPhases = 1024;
constexpr int kZeroCrossings = 32;  // On either side.
constexpr double kBandwidth = 0.95;
constexpr int kChains = 16;  // Separate sums, so that the compiler may vectorise.
constexpr double kPi = 3.14159265358979323846;

}  // namespace

Resampler::Resampler(int64_t source_rate, int rate) : source_rate_(source_rate), rate_(rate) {
  if (source_rate < kLowestRate || source_rate > kHighestRate) {
    throw AudioError("a sample rate of ", source_rate, " Hz is outside ", kLowestRate, " to ", kHighestRate);
  }
  if (source_rate == rate) return;
  const double cutoff = kBandwidth * std::min(1.0, static_cast<double>(rate) / static_cast<double>(source_rate));
  taps_ = round_up(static_cast<int>(2 * kZeroCrossings / cutoff), kChains);
  phases_ = static_cast<int>(std::min<int64_t>(kMostPhases, rate_ / std::gcd(rate_, source_rate)));
  for (int phase = 0; phase < phases_; ++phase) {
    for (int tap = 0; tap < taps_; ++tap) {
      const double distance = tap + 1 - taps_ / 2.0 - static_cast<double>(phase) / phases_;
      const double angle = 2 * kPi * distance / taps_;
      const double blackman = 0.42 + 0.5 * std::cos(angle) + 0.08 * std::cos(2 * angle);
      const double sinc = distance == 0 ? cutoff : std::sin(kPi * cutoff * distance) / (kPi * distance);
      filters_.push_back(static_cast<float>(blackman * sinc));
    }
  }
  input_.resize(taps_ / 2 - 1);
}

Clip Resampler::convert(Clip block) {
  if (source_rate_ == rate_) return block;
  input_.insert(input_.end(), block.samples, block.samples + block.count);
  received_ += block.count;
  if (block.count == 0) input_.resize(input_.size() + taps_);
  output_.clear();
  for (; produced_ * source_rate_ < received_ * rate_; ++produced_) {
    const size_t first = produced_ * source_rate_ / rate_ - dropped_;
    if (first + taps_ > input_.size()) break;
    const float* filter = &filters_[produced_ * source_rate_ % rate_ * phases_ / rate_ * taps_];
    std::array<float, kChains> sums{};
    for (int tap = 0; tap < taps_; tap += kChains) {
      for (int chain = 0; chain < kChains; ++chain) sums[chain] += input_[first + tap + chain] * filter[tap + chain];
    }
    output_.push_back(std::accumulate(sums.begin(), sums.end(), 0.0F));
  }
  const int64_t used = std::min(produced_ * source_rate_ / rate_ - dropped_, static_cast<int64_t>(input_.size()));
  input_.erase(input_.begin(), input_.begin() + used);
  dropped_ += used;
  return {output_.data(), static_cast<int64_t>(output_.size())};
}

}  // namespace parakeet
