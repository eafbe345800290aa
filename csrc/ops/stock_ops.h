// The lowering to ggml's own ops. It serves every GPU, and is the reference for the fused CPU kernels.
#pragma once

#include "ops/device.h"

namespace parakeet {

// The sequences are padded to one length. The device is locked for the lifetime of the result.
std::unique_ptr<Ops> make_stock_ops(Cpu& cpu, DeviceWeights& weights, int most_ops,
                                    const std::vector<Frames>& features);

}  // namespace parakeet
