// The input and the measure by which a device's output is compared with the CPU's.
#pragma once

#include <vector>

#include "base/buffer.h"

namespace parakeet {

// Rounding to bf16 gives v3 a relative_error of up to 0.05, and the tiny models of the tests 0.02. Frames that are
// merely shifted by one give more than 0.6.
constexpr double kLargestDeviceError = 0.25;

// Two seconds of vowel-like syllables over a little noise. Silence would give every frame the same features.
std::vector<float> probe_signal(int sample_rate);

// The norm of the difference over that of what is expected. It is NaN if any value is.
double relative_error(const std::vector<Frames>& actual, const std::vector<Frames>& expected);

}  // namespace parakeet
