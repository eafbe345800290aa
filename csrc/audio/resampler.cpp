#include "audio/resampler.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace parakeet {
namespace {

// Fitted to soxr's impulse response. It is flat to 0.91 of the lower Nyquist frequency, and 120 dB down from there on.
constexpr double kCutoff = 0.95687;
constexpr double kHalfWidth = 95.7;  // In samples of the lower rate.
constexpr double kBeta = 12.6;

constexpr int kMostCoefficients = 1 << 18;
constexpr int kOutputsPerPhase = 32;  // In one sweep over the phases, so that their input stays in the cache.
constexpr double kPi = 3.14159265358979323846;

// The Kaiser window, as a power series in 1 - x^2.
std::array<double, 24> kaiser_series() {
  std::array<double, 24> terms{1};
  for (size_t k = 1; k < terms.size(); ++k) terms[k] = terms[k - 1] * kBeta * kBeta / static_cast<double>(4 * k * k);
  const double peak = std::accumulate(terms.begin(), terms.end(), 0.0);
  for (double& term : terms) term /= peak;
  return terms;
}

}  // namespace

Resampler::Resampler(const Kernels& kernels, int source_rate, int rate)
    : kernels_(kernels),
      inputs_(source_rate / std::gcd(source_rate, rate)),
      outputs_(rate / std::gcd(source_rate, rate)),
      taps_(round_up(static_cast<int>(2 * kHalfWidth * std::max(1.0, 1.0 * source_rate / rate)) + 2, kStripColumns)),
      phases_(static_cast<int>(std::clamp<int64_t>(kMostCoefficients / taps_, 1, outputs_))),
      filters_(phases_ + 1, taps_),
      input_(taps_ / 2 - 1) {
  design_filters();
}

// Every recording pays for this, so the sines come from their addition theorem, and the loops vectorise.
void Resampler::design_filters() {
  const double scale = std::min(1.0, static_cast<double>(outputs_) / static_cast<double>(inputs_));
  const double frequency = kPi * kCutoff * scale;
  const auto series = kaiser_series();
  std::vector<double> sines(taps_), cosines(taps_), arguments(taps_), window(taps_);
  const auto offset = [&](int tap) { return tap + 1 - taps_ / 2.0; };
  for (int tap = 0; tap < taps_; ++tap) {
    sines[tap] = std::sin(frequency * offset(tap));
    cosines[tap] = std::cos(frequency * offset(tap));
  }
  for (int phase = 0; 2 * phase <= phases_; ++phase) {
    const double shift = static_cast<double>(phase) / phases_;
    for (int tap = 0; tap < taps_; ++tap) {
      const double x = (offset(tap) - shift) * (scale / kHalfWidth);
      arguments[tap] = 1 - x * x;
      window[tap] = 0;
    }
    for (auto term = series.rbegin(); term != series.rend(); ++term) {
      for (int tap = 0; tap < taps_; ++tap) window[tap] = window[tap] * arguments[tap] + *term;
    }
    const double sine = std::sin(frequency * shift);
    const double cosine = std::cos(frequency * shift);
    for (int tap = 0; tap < taps_; ++tap) {
      const double distance = offset(tap) - shift;
      const double sinc = distance == 0 ? frequency : (sines[tap] * cosine - cosines[tap] * sine) / distance;
      const auto value = static_cast<float>(arguments[tap] > 0 ? window[tap] * sinc / kPi : 0);
      filters_.row(phase)[tap] = filters_.row(phases_ - phase)[taps_ - 1 - tap] = value;
    }
  }
}

void Resampler::convert(const float* samples, size_t count, std::vector<float>& output) {
  input_.insert(input_.end(), samples, samples + count);
  received_ += static_cast<int64_t>(count);
  // Output n starts its filter at input n * inputs / outputs.
  const int64_t starts = dropped_ + static_cast<int64_t>(input_.size()) - taps_ + 1;
  if (starts > 0) produce(divide_up(starts * outputs_, inputs_), output);
}

void Resampler::flush(std::vector<float>& output) {
  input_.resize(input_.size() + taps_);
  produce((2 * received_ * outputs_ + inputs_) / (2 * inputs_), output);
}

void Resampler::produce(int64_t end, std::vector<float>& output) {
  if (end <= produced_) return;
  output.resize(output.size() + (end - produced_));
  const auto target = [&](int64_t index) -> float& { return output[output.size() - (end - index)]; };
  for (; produced_ < end; produced_ = std::min(end, produced_ + kOutputsPerPhase * outputs_)) {
    for (int64_t first = produced_; first < std::min(end, produced_ + outputs_); ++first) {
      const auto count = static_cast<int>(std::min<int64_t>(kOutputsPerPhase, divide_up(end - first, outputs_)));
      const float* input = &input_[first * inputs_ / outputs_ - dropped_];
      const int64_t position = first * inputs_ % outputs_ * phases_;
      const auto phase = static_cast<int>(position / outputs_);
      const float share = static_cast<float>(position % outputs_) / static_cast<float>(outputs_);
      std::array<float, kOutputsPerPhase> sums;
      kernels_.correlate(filters_.row(phase), taps_, input, inputs_, count, sums.data());
      for (int i = 0; i < count; ++i) target(first + i * outputs_) = sums[i];
      if (share == 0) continue;
      kernels_.correlate(filters_.row(phase + 1), taps_, input, inputs_, count, sums.data());
      for (int i = 0; i < count; ++i) target(first + i * outputs_) += share * (sums[i] - target(first + i * outputs_));
    }
  }
  const int64_t used = std::min(produced_ * inputs_ / outputs_ - dropped_, static_cast<int64_t>(input_.size()));
  input_.erase(input_.begin(), input_.begin() + used);
  dropped_ += used;
}

}  // namespace parakeet
