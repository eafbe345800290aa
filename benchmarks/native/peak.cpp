// Nothing but one instruction set's multiply-adds, on registers. Compiled once for each, like the kernels.
#include "peak.h"

#include "kernels/simd/vector.h"

#ifdef __x86_64__
#define PARAKEET_OPAQUE(value) asm volatile("" : "+v"(value))
#else
#define PARAKEET_OPAQUE(value) asm volatile("" : "+w"(value))
#endif

namespace parakeet::PARAKEET_ISA {
namespace {

constexpr int kChains = sizeof(Floats) == 32 ? 12 : 10 + kTileVectors * 2;
constexpr int kSteps = 1 << 22;

template <class Vector, class Step>
double repeat(int macs_per_lane, const Step& step) {
  Vector sums[kChains] = {};
  Vector operand{};
  for (int round = 0; round < kSteps; ++round) {
    PARAKEET_UNROLL
    for (Vector& sum : sums) {
      PARAKEET_OPAQUE(operand);
      sum = step(sum, operand);
      PARAKEET_OPAQUE(sum);
    }
  }
  return 1.0 * kSteps * kChains * kLanes * macs_per_lane;
}

#ifdef PARAKEET_ISA_AVX2

// The shortest exact sequence that we know, as in kernels/overflow.h.
double int8_macs() {
  return repeat<Ints>(2 * kBundle, [](Ints sum, Ints operand) {
    auto bundle = Shorts(operand);
    PARAKEET_UNROLL
    for (int step = 0; step < kBundle / 2; ++step) {
      PARAKEET_OPAQUE(operand);
      bundle += Shorts(_mm256_maddubs_epi16(__m256i(operand), __m256i(operand)));
      PARAKEET_OPAQUE(bundle);
    }
    return add_pairs(sum, __m256i(bundle));
  });
}

#else

[[maybe_unused]] double int8_macs() {
  return repeat<Ints>(4, [](Ints sum, Ints operand) {
#ifdef PARAKEET_ISA_NEONDOT
    return dot(sum, {dot_weights(operand), 0}, dot_weights(operand));
#else
    return dot(sum, dot_weights(operand), dot_weights(operand));
#endif
  });
}

#endif

[[maybe_unused]] double float_macs() {
  return repeat<Floats>(1, [](Floats sum, Floats operand) { return fma(operand, operand, sum); });
}

#ifndef PARAKEET_ISA_PORTABLE  // It has no instruction for int8 to measure against.
const Peak kPeak{PARAKEET_ISA_NAME, int8_macs, float_macs, std::exchange(first_peak, &kPeak)};
#endif

}  // namespace
}  // namespace parakeet::PARAKEET_ISA
