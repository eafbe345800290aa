#include "pipeline/energy_vad.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace parakeet {
namespace {

constexpr int kBands = 8;
constexpr std::array<double, kBands + 1> kBandEdges = {100, 400, 800, 1300, 2000, 2800, 3800, 5500, 7800};
using Bands = std::array<float, kBands>;

constexpr float kDecibelsPerNeper = 4.3429448F;
constexpr float kDigitalSilence = -190;

std::vector<Bands> band_levels(const FrontEnd& front_end, const Kernels& kernels, Clip clip, const VadPolicy& policy) {
  MelPlan plan = front_end.plan();
  const std::vector<float> ones(plan.fft_size, 1);
  const auto bin = [&](int edge) {
    return std::min(plan.fft_size / 2, static_cast<int>(kBandEdges[edge] * plan.fft_size / front_end.sample_rate()));
  };
  std::array<MelFilter, kBands> filters{};
  for (int band = 0; band < kBands; ++band) filters[band] = {bin(band), bin(band + 1) - bin(band), ones.data()};
  plan.mels = kBands;
  plan.filters = filters.data();
  plan.log_guard = 1e-20F;

  std::vector<Bands> levels(clip.count / plan.hop);
  if (levels.empty()) return levels;
  Buffer scratch;
  kernels.log_mel(plan, clip.samples, clip.count, 0, static_cast<int>(levels.size()), levels.front().data(),
                  scratch.reserve<float>(mel_scratch_floats(plan)));
  for (Bands& bands : levels) {
    const float leakage = *std::max_element(bands.begin(), bands.end()) * kDecibelsPerNeper - policy.leakage_db;
    for (float& level : bands) level = std::max(level * kDecibelsPerNeper, leakage);
  }
  return levels;
}

// Digital silence is no noise floor. The frames at its edge and at the clip's are part silence and part a step.
std::vector<uint8_t> whole_frames(const std::vector<Bands>& levels) {
  constexpr int kEdge = 4;
  const int count = static_cast<int>(levels.size());
  std::vector<uint8_t> whole(count, 1);
  for (int frame = -kEdge / 2; frame < count + kEdge / 2; ++frame) {
    const bool outside = frame == -kEdge / 2 || frame == count + kEdge / 2 - 1;
    const bool inside = frame >= 0 && frame < count;
    if (outside || (inside && *std::max_element(levels[frame].begin(), levels[frame].end()) < kDigitalSilence)) {
      for (int near = std::max(0, frame - kEdge); near < std::min(count, frame + kEdge + 1); ++near) whole[near] = 0;
    }
  }
  return whole;
}

Bands lower(Bands a, const Bands& b) {
  for (int band = 0; band < kBands; ++band) a[band] = std::min(a[band], b[band]);
  return a;
}

std::vector<float> prominences(const std::vector<Bands>& levels, const VadPolicy& policy) {
  const int count = static_cast<int>(levels.size());
  const std::vector<uint8_t> whole = whole_frames(levels);
  Bands no_floor;
  no_floor.fill(INFINITY);
  std::vector<Bands> smooth(count);
  std::vector<Bands> floors(divide_up(count, policy.floor_block_frames), no_floor);
  for (int frame = 0; frame < count; ++frame) {
    if (!whole[frame]) continue;
    float terms = 0;
    for (int near = std::max(0, frame - policy.smoothing_frames);
         near < std::min(count, frame + policy.smoothing_frames + 1); ++near) {
      if (!whole[near]) continue;
      for (int band = 0; band < kBands; ++band) smooth[frame][band] += levels[near][band];
      ++terms;
    }
    for (float& level : smooth[frame]) level /= terms;
    floors[frame / policy.floor_block_frames] = lower(floors[frame / policy.floor_block_frames], smooth[frame]);
  }
  std::vector<float> prominence(count);
  const int blocks = static_cast<int>(floors.size());
  for (int block = 0; block < blocks; ++block) {
    const Bands floor =
        std::accumulate(floors.begin() + std::max(0, block - policy.floor_reach_blocks),
                        floors.begin() + std::min(blocks, block + policy.floor_reach_blocks + 1), no_floor, lower);
    for (int frame = block * policy.floor_block_frames;
         frame < std::min(count, (block + 1) * policy.floor_block_frames); ++frame) {
      for (int band = 0; band < kBands && whole[frame]; ++band) {
        prominence[frame] = std::max(prominence[frame], smooth[frame][band] - floor[band]);
      }
    }
  }
  return prominence;
}

float quantile(std::vector<float> values, double share) {
  if (values.empty()) return 0;
  const auto chosen = values.begin() + static_cast<ptrdiff_t>(share * static_cast<double>(values.size()));
  std::nth_element(values.begin(), chosen, values.end());
  return *chosen;
}

}  // namespace

EnergyVad::EnergyVad(const FrontEnd& front_end, const Kernels& kernels, Clip clip, const VadPolicy& policy)
    : policy_(policy), hop_(front_end.hop()), length_(clip.count) {
  const std::vector<Bands> levels = band_levels(front_end, kernels, clip, policy);
  prominence_ = prominences(levels, policy);
  for (const Bands& bands : levels) loudness_.push_back(std::accumulate(bands.begin(), bands.end(), 0.0F) / kBands);
  const float silence = quantile(loudness_, policy_.level_quantile) - policy_.silence_db;
  for (float& loudness : loudness_) loudness = std::max(loudness, silence);

  std::vector<float> powers;
  for (int index = 0; index < static_cast<int>(levels.size()); ++index) {
    if (!sounds(index)) continue;
    // Every fourth sample says enough. Taking out the mean discounts an offset.
    const float* samples = clip.samples + static_cast<size_t>(index) * hop_;
    double sum = 0;
    double squares = 0;
    for (int i = 0; i < hop_; i += 4) {
      sum += samples[i];
      squares += static_cast<double>(samples[i]) * samples[i];
    }
    const double terms = divide_up(hop_, 4);
    powers.push_back(static_cast<float>((squares - sum * sum / terms) / terms));
  }
  level_ = 10 * std::log10(std::max(1e-20F, quantile(std::move(powers), policy_.level_quantile)));
}

float EnergyVad::contrast() const { return quantile(prominence_, policy_.level_quantile); }

int EnergyVad::frame(int64_t sample) const {
  return static_cast<int>(std::clamp<int64_t>(sample / hop_, 0, static_cast<int64_t>(prominence_.size())));
}

int64_t EnergyVad::first_sound(int64_t begin, int64_t end) const {
  for (int index = frame(begin); index < frame(end); ++index) {
    if (sounds(index)) return std::max(begin, int64_t{index} * hop_);
  }
  return end;
}

int64_t EnergyVad::last_sound(int64_t begin, int64_t end) const {
  for (int index = frame(end); index > frame(begin); --index) {
    if (sounds(index - 1)) return int64_t{index} * hop_;
  }
  return begin;
}

int64_t EnergyVad::first_pause(int64_t length) const {
  int start = frame(first_sound(0, length_));
  for (int index = start; index < frame(length_); ++index) {
    if (sounds(index)) start = index + 1;
    if (int64_t{index + 1 - start} * hop_ >= length) return int64_t{start} * hop_;
  }
  return length_;
}

int64_t EnergyVad::amount(int64_t begin, int64_t end, float decibels) const {
  return hop_ * std::count_if(prominence_.begin() + frame(begin), prominence_.begin() + frame(std::max(begin, end)),
                              [=](float prominence) { return prominence >= decibels; });
}

int64_t EnergyVad::quietest(int64_t begin, int64_t end, bool prefers_pauses) const {
  std::vector<double> sums(loudness_.size() + 1);
  for (size_t index = 0; index < loudness_.size(); ++index) sums[index + 1] = sums[index] + loudness_[index];
  const auto mean = [&](int middle, int reach) {
    const int first = std::max(0, middle - reach);
    const int last = std::min(frame(length_), middle + reach + 1);
    return (sums[last] - sums[first]) / (last - first);
  };
  const double pause_weight = prefers_pauses ? policy_.pause_weight : 0;
  int64_t best = end;
  double lowest = INFINITY;
  for (int index = frame(begin); index < frame(end); ++index) {
    const double depth = pause_weight * mean(index, policy_.pause_reach_frames) + mean(index, policy_.dip_reach_frames);
    if (depth <= lowest) {
      lowest = depth;
      best = std::max(begin, int64_t{index} * hop_);
    }
  }
  return best;
}

}  // namespace parakeet
