#include "pipeline/device_check.h"

#include <cfloat>
#include <cmath>
#include <random>

namespace parakeet {

std::vector<float> probe_signal(int sample_rate) {
  constexpr double kPi = 3.14159265358979323846;
  constexpr int kSyllablesPerSecond = 5;
  constexpr int kHarmonics = 20;
  std::minstd_rand noise;
  std::vector<float> samples(2 * sample_rate);
  for (size_t index = 0; index < samples.size(); ++index) {
    const double seconds = static_cast<double>(index) / sample_rate;
    const auto syllable = static_cast<int>(seconds * kSyllablesPerSecond);
    const double pitch = 110 + 37 * (syllable * 3 % 7);
    const double formant = 500 + 310 * (syllable * 5 % 8);
    double voice = 0;
    for (int harmonic = 1; harmonic <= kHarmonics; ++harmonic) {
      const double detuning = (harmonic * pitch - formant) / 300;
      voice += std::sin(2 * kPi * harmonic * pitch * seconds) / (1 + detuning * detuning);
    }
    const double envelope = std::pow(std::sin(kPi * kSyllablesPerSecond * seconds), 2);
    const double hiss = static_cast<double>(noise()) / std::minstd_rand::max() - 0.5;
    samples[index] = static_cast<float>(0.1 * envelope * voice + 0.01 * hiss);
  }
  return samples;
}

double relative_error(const std::vector<Frames>& actual, const std::vector<Frames>& expected) {
  double difference = 0;
  double energy = DBL_MIN;
  for (size_t sequence = 0; sequence < expected.size(); ++sequence) {
    for (size_t index = 0; index < expected[sequence].size(); ++index) {
      const double wanted = expected[sequence].row(0)[index];
      difference += std::pow(actual[sequence].row(0)[index] - wanted, 2);
      energy += wanted * wanted;
    }
  }
  return std::sqrt(difference / energy);
}

}  // namespace parakeet
