// Log-mel features. Each lane holds another frame, so the FFT needs no shuffles.
#pragma once

#include "kernels/kernels.h"
#include "kernels/simd/math.h"

namespace parakeet::PARAKEET_ISA {

struct Complex {
  Floats real;
  Floats imaginary;
};

PARAKEET_INLINE Complex twiddled(const MelPlan& plan, int index, Complex value) {
  const Floats cosine = splat(plan.twiddles[2 * index]);
  const Floats sine = splat(plan.twiddles[2 * index + 1]);
  return {fma(value.real, cosine, -(value.imaginary * sine)), fma(value.real, sine, value.imaginary * cosine)};
}

// Windows kLanes frames, and pairs their samples as complex numbers in bit-reversed order.
inline void gather_frames(const MelPlan& plan, const float* signal, Complex* points) {
  for (int first = 0; first < plan.fft_size; first += kLanes) {
    Floats block[kLanes];
    const Floats window = load(plan.window + first);
    PARAKEET_UNROLL
    for (int frame = 0; frame < kLanes; ++frame) block[frame] = load(signal + frame * plan.hop + first) * window;
    transpose(block);
    PARAKEET_UNROLL
    for (int i = 0; i < kLanes; i += 2) points[plan.bit_reversed[(first + i) / 2]] = {block[i], block[i + 1]};
  }
}

// A complex FFT of half the size, whose output is then separated into the real signal's bins.
inline void power_spectrum(const MelPlan& plan, Complex* points, Floats* power) {
  const int count = plan.fft_size / 2;
  for (int span = 1; span < count; span *= 2) {
    const int twiddle_step = count / span;
    for (int first = 0; first < count; first += 2 * span) {
      for (int i = 0; i < span; ++i) {
        const Complex a = points[first + i];
        const Complex b = twiddled(plan, i * twiddle_step, points[first + i + span]);
        points[first + i] = {a.real + b.real, a.imaginary + b.imaginary};
        points[first + i + span] = {a.real - b.real, a.imaginary - b.imaginary};
      }
    }
  }
  for (int bin = 0; bin <= count; ++bin) {
    const Complex a = points[bin & (count - 1)];
    const Complex b = points[(count - bin) & (count - 1)];
    const Complex odd = twiddled(plan, bin, {a.imaginary + b.imaginary, b.real - a.real});
    const Floats real = a.real + b.real + odd.real;
    const Floats imaginary = a.imaginary - b.imaginary + odd.imaginary;
    power[bin] = fma(real, real, imaginary * imaginary) * 0.25F;
  }
}

// Samples from `first` on, pre-emphasised, with zeros outside the recording.
inline void emphasise(const MelPlan& plan, const float* samples, int64_t sample_count, int64_t first, int count,
                      float* signal) {
  if (first > 0 && first + count <= sample_count) {
    const float* source = samples + first;
    const float factor = plan.preemphasis;
    sweep(count, [=](int i, auto lanes) {
      lanes.write(signal + i, lanes.read(source + i) - factor * lanes.read(source + i - 1));
    });
    return;
  }
  for (int64_t at = first; at < first + count; ++at, ++signal) {
    *signal = at < 0 || at >= sample_count ? 0 : samples[at] - (at > 0 ? plan.preemphasis * samples[at - 1] : 0);
  }
}

inline void log_mel(const MelPlan& plan, const float* samples, int64_t sample_count, int first_frame, int frames,
                    float* output, float* scratch) {
  auto* points = reinterpret_cast<Complex*>(scratch);
  auto* power = reinterpret_cast<Floats*>(scratch) + plan.fft_size;
  auto* signal = reinterpret_cast<float*>(power + plan.fft_size);
  for (int frame = 0; frame < frames; frame += kLanes) {
    const int64_t first_sample = static_cast<int64_t>(first_frame + frame) * plan.hop - plan.fft_size / 2;
    emphasise(plan, samples, sample_count, first_sample, (kLanes - 1) * plan.hop + plan.fft_size, signal);
    gather_frames(plan, signal, points);
    power_spectrum(plan, points, power);
    sweep(plan.mels, [&](int mel, auto lanes) {
      Floats block[kLanes] = {};
      for (int i = 0; i < lanes.count; ++i) {
        const MelFilter& filter = plan.filters[mel + i];
        Floats energy{};
        for (int bin = 0; bin < filter.bins; ++bin) {
          energy = fma(power[filter.first_bin + bin], splat(filter.weights[bin]), energy);
        }
        block[i] = log(energy + plan.log_guard);
      }
      transpose(block);
      for (int i = 0; i < smaller(kLanes, frames - frame); ++i) {
        lanes.write(output + static_cast<size_t>(frame + i) * plan.mels + mel, block[i]);
      }
    });
  }
}

}  // namespace parakeet::PARAKEET_ISA
