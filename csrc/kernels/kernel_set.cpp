// Compiled once per instruction set, with PARAKEET_ISA naming it.
#include "kernels/attention.h"
#include "kernels/convolution.h"
#include "kernels/decoding.h"
#include "kernels/log_mel.h"
#include "kernels/matmul.h"
#include "kernels/resampling.h"
#include "kernels/rows.h"

namespace parakeet::PARAKEET_ISA {

extern const Kernels kKernels = {
    PARAKEET_ISA_NAME,  prepared_stride, prepare_row, multiply_panel, layer_norm,   rotate,
    pack_positions,     attend,          gate,        convolve_time,  apply_silu,   convolve_3x3<false>,
    convolve_3x3<true>, log_mel,         lstm_cell,   choose,         find_leaders, multiply_row,
    correlate,
};

}  // namespace parakeet::PARAKEET_ISA
