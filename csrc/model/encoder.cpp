#include "model/encoder.h"

#include <cmath>

namespace parakeet {

DepthwiseFilter Encoder::bind_filter(const Scope& scope, const float* weights, int channels, int taps,
                                     const Scope* batch_norm) {
  Frames& rows = filters_.emplace_back(taps + 1, channels);
  float* bias = rows.row(taps);
  const float* stored_bias = scope.has_tensor("bias") ? scope.floats("bias", {channels}) : nullptr;
  for (int channel = 0; channel < channels; ++channel) {
    for (int tap = 0; tap < taps; ++tap) rows.row(tap)[channel] = weights[channel * taps + tap];
    bias[channel] = stored_bias ? stored_bias[channel] : 0;
  }
  if (batch_norm) {
    const Norm affine = batch_norm->norm(channels);
    const float* mean = batch_norm->floats("running_mean", {channels});
    const float* variance = batch_norm->floats("running_var", {channels});
    for (int channel = 0; channel < channels; ++channel) {
      const float gain = affine.gain[channel] / std::sqrt(variance[channel] + kNormEpsilon);
      for (int tap = 0; tap < taps; ++tap) rows.row(tap)[channel] *= gain;
      bias[channel] = (bias[channel] - mean[channel]) * gain + affine.bias[channel];
    }
  }
  return {rows.row(0), bias, channels, taps};
}

}  // namespace parakeet
