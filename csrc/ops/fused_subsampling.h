#pragma once

#include "ops/cpu.h"

namespace parakeet {

// Writes the sequences' subsampled frames one after another. Memory does not depend on their length.
void subsample_fused(Cpu& cpu, const Subsampler& subsampler, const std::vector<Frames>& features, int skipped,
                     Buffer& flattened, float* output);

}  // namespace parakeet
