// The lowering for the CPU: each op is one custom ggml node, which fans out on our own threads.
#pragma once

#include "ops/cpu.h"
#include "ops/graph_runner.h"

namespace parakeet {

// What the passes of one caller reuse.
struct FusedMemory {
  GraphRunner runner = GraphRunner::on_one_cpu_thread();
  Buffer wide_rows;
};

// The sequences' frames are joined as rows, without padding. `most_ops` bounds the number of ops in the pass.
std::unique_ptr<Ops> make_fused_ops(Cpu& cpu, FusedMemory& memory, int most_ops);

}  // namespace parakeet
