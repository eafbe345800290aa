#include "audio/mixer.h"

#include <cmath>

namespace parakeet {

Mixer::Mixer(int channels, int rate, const MixPolicy& policy)
    : policy_(policy),
      channels_(channels),
      period_frames_(std::max<size_t>(1, std::lround(policy.period_seconds * rate))),
      covariances_(channels_ * channels_) {}

void Mixer::mix(const float* samples, size_t frames, std::vector<float>& mono) {
  const float* end = samples + frames * channels_;
  const size_t period = period_frames_ * channels_;
  while (samples < end) {
    const size_t count = std::min<size_t>(end - samples, period - held_.size());
    if (count == period) {
      mix_period(samples, period_frames_, mono);
    } else {
      held_.insert(held_.end(), samples, samples + count);
      if (held_.size() == period) flush(mono);
    }
    samples += count;
  }
}

void Mixer::flush(std::vector<float>& mono) {
  if (!held_.empty()) mix_period(held_.data(), held_.size() / channels_, mono);
  held_.clear();
}

void Mixer::update_covariances(const float* samples, size_t frames) {
  const double kept = std::exp(-policy_.period_seconds / policy_.memory_seconds);
  for (size_t a = 0; a < channels_; ++a) {
    for (size_t b = 0; b <= a; ++b) {
      double sum_a = 0;
      double sum_b = 0;
      double products = 0;
      double terms = 0;
      for (size_t at = 0; at < frames * channels_; at += policy_.stride_frames * channels_, ++terms) {
        sum_a += samples[at + a];
        sum_b += samples[at + b];
        products += static_cast<double>(samples[at + a]) * samples[at + b];
      }
      // Taking out the means discounts an offset.
      double& total = covariances_[a * channels_ + b];
      total = kept * total + (products - sum_a * sum_b / terms);
    }
  }
}

// Polarity is judged against the first loud channel.
void Mixer::mix_period(const float* samples, size_t frames, std::vector<float>& mono) {
  update_covariances(samples, frames);
  double loudest = 0;
  for (size_t channel = 0; channel < channels_; ++channel) loudest = std::max(loudest, covariance(channel, channel));
  size_t reference = 0;
  while (reference + 1 < channels_ && covariance(reference, reference) < loudest / 2) ++reference;

  mono.resize(mono.size() + frames);
  float* mixed = mono.data() + mono.size() - frames;
  for (size_t channel = 0; channel < channels_; ++channel) {
    const double energies = covariance(reference, reference) * covariance(channel, channel);
    const bool opposes =
        channel != reference && covariance(reference, channel) < policy_.opposite_correlation * std::sqrt(energies);
    const float weight = (opposes ? -1.0F : 1.0F) / static_cast<float>(channels_);
    for (size_t frame = 0; frame < frames; ++frame) mixed[frame] += weight * samples[frame * channels_ + channel];
  }
}

}  // namespace parakeet
