// The coarse operations that a network is written in, and the weights that they take.
#pragma once

#include <climits>
#include <memory>
#include <vector>

#include "base/buffer.h"
#include "kernels/kernels.h"
#include "ops/history.h"

struct ggml_tensor;

namespace parakeet {

// scale * activation(matrices x norm(input) + biases). The matrices share their input, and their outputs lie side by
// side.
struct Linear {
  std::vector<Matrix> matrices;
  Norm norm{};  // Skipped while it has no gain.
  Activation activation = Activation::kNone;
  float scale = 1;
  bool is_mapped = false;  // The matrices lie in a MappedFile, so their pages can be dropped and read again.

  int inputs() const { return matrices.front().inputs; }
  int outputs() const {
    int total = 0;
    for (const Matrix& matrix : matrices) total += matrix.outputs;
    return total;
  }
};

// Halves time and frequency with the stem and again with each stage, then projects each frame.
struct Subsampler {
  struct Stage {
    DepthwiseFilter depthwise;
    Linear pointwise;
  };
  DepthwiseFilter stem;
  std::vector<Stage> stages;
  Linear projection;
  int lead = 1;  // Zeros before each axis: 2 where it is causal. One always follows.

  int halvings() const { return static_cast<int>(stages.size()) + 1; }
  int factor() const { return 1 << halvings(); }
  int halve(int length, int times = 1) const {
    for (; times > 0 && length > 0; --times) length = (length + lead - 2) / 2 + 1;
    return length;
  }
  int reduce(int length) const { return halve(length, halvings()); }
};

class PositionCache;

struct Attention {
  int heads;
  Linear position;
  const float* content_bias;
  const float* position_bias;
  std::shared_ptr<PositionCache> cache;
  GlobalTokens global;
};

// A gated linear unit, the filter along time, the norm if it has a gain, and SiLU.
struct Convolution {
  DepthwiseFilter filter;
  int lead;  // Taps before the frame.
  Norm norm;
};

// Centred on its frame.
struct TimeFilter {
  DepthwiseFilter filter;
  int dilation;
};

constexpr Band kGlobalAttention{INT_MAX / 2, INT_MAX / 2};

// A vector for each frame of each sequence in the batch. How they are laid out is up to the lowering.
using Value = ggml_tensor*;

// Builds one pass over a batch of sequences as a ggml graph, and runs it. Weights must outlive the object.
class Ops {
 public:
  virtual ~Ops() = default;

  // Either starts the pass. No sequence may be empty, even without the `skipped` frames at its start.
  virtual Value subsample(const Subsampler& subsampler, const std::vector<Frames>& features, int skipped) = 0;
  virtual Value filter_features(const TimeFilter& filter, int stride, const std::vector<Frames>& features) = 0;

  // A residual is added to the result, and may be overwritten by it.
  virtual Value linear(const Linear& linear, Value input, Value residual) = 0;
  // input + second(first(input)), which may overwrite the input.
  virtual Value feed_forward(const Linear& first, const Linear& second, Value input) = 0;
  // These two may overwrite the input.
  virtual Value norm(const Norm& norm, Value input) = 0;
  virtual Value rectify(Value input) = 0;
  virtual Value filter(const TimeFilter& filter, Value input) = 0;
  virtual Value append_one_hot(Value input, int index, int count) = 0;

  // With a history, which may be null, the pass's one sequence follows those frames, and is added to them.
  // The input holds queries, keys and values side by side.
  virtual Value attend(const Attention& attention, Band band, Value input, History* history) = 0;
  virtual Value convolve(const Convolution& convolution, Value input, History* history) = 0;

  virtual std::vector<Frames> run(Value output) = 0;
};

}  // namespace parakeet
