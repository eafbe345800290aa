#pragma once

#include <cstdint>

namespace parakeet {

// Mono audio at the model's rate.
struct Clip {
  const float* samples;
  int64_t count;
};

}  // namespace parakeet
