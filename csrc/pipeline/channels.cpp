#include "pipeline/channels.h"

#include <algorithm>
#include <cmath>

namespace parakeet {
namespace {

constexpr size_t kJudgedSpacing = 7;  // In frames.
constexpr double kOppositeCorrelation = -0.5;

}  // namespace

void Mixer::judge(const float* samples, size_t frames) {
  for (size_t a = 0; a < channels_; ++a) {
    for (size_t b = 0; b <= a; ++b) {
      double sum_a = 0;
      double sum_b = 0;
      double products = 0;
      double terms = 0;
      for (size_t at = 0; at < frames * channels_; at += kJudgedSpacing * channels_, ++terms) {
        sum_a += samples[at + a];
        sum_b += samples[at + b];
        products += static_cast<double>(samples[at + a]) * samples[at + b];
      }
      // Taking out the means discounts an offset.
      if (terms > 0) products_[a * channels_ + b] += products - sum_a * sum_b / terms;
    }
  }
}

void Mixer::mix(const float* samples, size_t frames, float* mono) const {
  double loudest = 0;
  for (size_t channel = 0; channel < channels_; ++channel) loudest = std::max(loudest, product(channel, channel));
  size_t reference = 0;
  while (reference + 1 < channels_ && product(reference, reference) < loudest / 2) ++reference;

  std::fill_n(mono, frames, 0.0F);
  for (size_t channel = 0; channel < channels_; ++channel) {
    const double energies = product(reference, reference) * product(channel, channel);
    const bool opposes =
        channel != reference && product(reference, channel) < kOppositeCorrelation * std::sqrt(energies);
    const float weight = (opposes ? -1.0F : 1.0F) / static_cast<float>(channels_);
    for (size_t frame = 0; frame < frames; ++frame) mono[frame] += weight * samples[frame * channels_ + channel];
  }
}

}  // namespace parakeet
