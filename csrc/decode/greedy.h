// Greedy searches, equal to NeMo's greedy_batch.
#pragma once

#include <vector>

#include "model/transducer.h"

namespace parakeet {

struct Emission {
  int id;
  int frame;
  int frames;  // TDT's duration, CTC's repeats, or 1.
  float confidence;
};
using Emissions = std::vector<Emission>;

Emissions decode_ctc(Cpu& cpu, const Frames& logits);

// Steps all sequences together, so that each reading of the weights serves them all.
std::vector<Emissions> decode_transducer(Cpu& cpu, const Transducer& transducer, const std::vector<Frames>& sequences);

}  // namespace parakeet
