#pragma once

#include <optional>
#include <vector>

#include "model/scope.h"
#include "ops/cpu.h"

namespace parakeet {

// The prediction and joint networks of RNN-T and TDT models.
class Transducer {
 public:
  // What the prediction network remembers of one hypothesis.
  struct State {
    std::vector<float> hidden;  // Layer after layer, as are the cells.
    std::vector<float> cells;
    std::vector<float> projected;  // Its side of the joint.
  };

  static bool is_in(const GgufFile& file);
  Transducer(const GgufFile& file, int encoder_width, int vocabulary_size);

  const Linear& encoder_projection() const { return encoder_projection_; }
  // Empty for RNN-T.
  const std::vector<int>& durations() const { return durations_; }
  int most_symbols_per_frame() const { return most_symbols_per_frame_; }
  int blank() const { return embedding_.outputs - 1; }

  // Fed the blank, this becomes the state before any token.
  State zero_state() const;
  // Feeds each state its token.
  void advance(Cpu& cpu, const std::vector<State*>& states, const std::vector<int>& tokens) const;
  // A row for each pair of state and projected frame: tokens, blank, then durations.
  Frames logits(Cpu& cpu, const std::vector<const State*>& states, const std::vector<const float*>& frames) const;

 private:
  struct LstmLayer {
    Linear from_input;
    Linear from_hidden;
  };

  void refine(const Kernels& kernels, const float* joined, float* logits) const;

  std::vector<int> durations_;
  int most_symbols_per_frame_;
  Matrix embedding_;
  std::vector<LstmLayer> layers_;
  Linear encoder_projection_;
  Linear prediction_projection_;
  Linear output_;
  std::optional<Matrix> precise_output_;
};

}  // namespace parakeet
