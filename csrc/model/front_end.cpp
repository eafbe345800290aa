#include "model/front_end.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"

namespace parakeet {
namespace {

constexpr int kFramesPerTask = 64;
constexpr double kPi = 3.14159265358979323846;
constexpr double kDeviationGuard = 1e-5;

MelFilter nonzero_part(const float* weights, int bins) {
  int first = 0;
  while (first < bins && weights[first] == 0) ++first;
  while (bins > first && weights[bins - 1] == 0) --bins;
  return {first, bins - first, weights + first};
}

// Gives each mel bin zero mean and unit deviation over time.
void normalise(Frames& features) {
  const int mels = features.width();
  const int count = features.count();
  std::vector<double> sums(mels);
  std::vector<double> squares(mels);
  for (int frame = 0; frame < count; ++frame) {
    const float* row = features.row(frame);
    for (int mel = 0; mel < mels; ++mel) {
      sums[mel] += row[mel];
      squares[mel] += static_cast<double>(row[mel]) * row[mel];
    }
  }
  std::vector<float> means(mels);
  std::vector<float> factors(mels);
  for (int mel = 0; mel < mels; ++mel) {
    const double mean = sums[mel] / std::max(1, count);
    const double variance = std::max(0.0, squares[mel] - mean * sums[mel]) / std::max(1, count - 1);
    means[mel] = static_cast<float>(mean);
    factors[mel] = static_cast<float>(1 / (std::sqrt(variance) + kDeviationGuard));
  }
  for (int frame = 0; frame < count; ++frame) {
    float* row = features.row(frame);
    for (int mel = 0; mel < mels; ++mel) row[mel] = (row[mel] - means[mel]) * factors[mel];
  }
}

}  // namespace

FrontEnd::FrontEnd(const GgufFile& file) {
  const std::string prefix = "parakeet.preprocessor.";
  sample_rate_ = file.integer(prefix + "sample_rate", 1000, 192000);
  const int size = plan_.fft_size = file.integer(prefix + "n_fft", 32, 8192);
  const int window_length = file.integer(prefix + "win_length", 1, size);
  plan_.hop = file.integer(prefix + "hop_length", 16, size);
  plan_.mels = file.integer(prefix + "n_mels", 16, 1024);
  plan_.preemphasis = file.real(prefix + "preemph", 0.97F);
  plan_.log_guard = file.real(prefix + "log_zero_guard", 0x1p-24F);
  const std::string normalisation = file.text(prefix + "normalize");
  normalise_ = normalisation == "per_feature";
  if (!normalise_ && normalisation != "NA") throw ModelError("'", normalisation, "' normalisation is not supported");
  if ((size & (size - 1)) != 0) throw ModelError("an FFT of ", size, " points is not supported");
  if (file.real(prefix + "mag_power", 2.0F) != 2) throw ModelError("only power spectra are supported");
  if (plan_.log_guard < 1e-30F) throw ModelError("the key ", prefix, "log_zero_guard is not positive");

  window_.resize(size);
  std::copy_n(file.floats("preprocessor.featurizer.window", {window_length}), window_length,
              window_.begin() + (size - window_length) / 2);
  const int bins = size / 2 + 1;
  const float* bank = file.floats("preprocessor.featurizer.fb", {plan_.mels, bins});
  for (int mel = 0; mel < plan_.mels; ++mel, bank += bins) filters_.push_back(nonzero_part(bank, bins));
  for (int bin = 0; bin < bins; ++bin) {
    twiddles_.push_back(static_cast<float>(std::cos(-2 * kPi * bin / size)));
    twiddles_.push_back(static_cast<float>(std::sin(-2 * kPi * bin / size)));
  }
  bit_reversed_.resize(size / 2);
  for (int i = 1; i < size / 2; ++i) bit_reversed_[i] = bit_reversed_[i / 2] / 2 + i % 2 * (size / 4);

  plan_.window = window_.data();
  plan_.twiddles = twiddles_.data();
  plan_.bit_reversed = bit_reversed_.data();
  plan_.filters = filters_.data();
}

std::vector<Frames> FrontEnd::operator()(Cpu& cpu, const std::vector<Clip>& clips) const {
  const Profile::Scope scope(cpu.profile(), Stage::kFeatures);
  std::vector<Frames> features;
  std::vector<std::pair<size_t, int>> tasks;
  for (size_t clip = 0; clip < clips.size(); ++clip) {
    if (clips[clip].count / plan_.hop > INT_MAX / 4) throw AudioError("too long for a single pass");
    const Frames& frames = features.emplace_back(static_cast<int>(clips[clip].count / plan_.hop), plan_.mels);
    for (int first = 0; first < frames.count(); first += kFramesPerTask) tasks.emplace_back(clip, first);
  }
  cpu.pool().run(static_cast<int>(tasks.size()), [&](int task, int thread) {
    const auto [clip, first] = tasks[task];
    compute(cpu, thread, clips[clip], first, std::min(kFramesPerTask, features[clip].count() - first),
            features[clip].row(first));
  });
  if (normalise_) {
    cpu.pool().run(static_cast<int>(clips.size()), [&](int clip, int /*thread*/) { normalise(features[clip]); });
  }
  return features;
}

}  // namespace parakeet
