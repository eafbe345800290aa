#pragma once

#include "model/encoder.h"

namespace parakeet {

// Blocks of separable convolutions along time. The converter has folded the batch norms into the matrices.
class QuartzNet final : public Encoder {
 public:
  QuartzNet(const GgufFile& file, int mels);

  const char* name() const override { return "QuartzNet"; }
  int width() const override { return layers_.back().pointwise.outputs(); }
  int layer_count() const override { return static_cast<int>(layers_.size()); }
  int subsampling_factor() const override { return stride_; }
  int output_length(int feature_frames) const override { return divide_up(feature_frames, stride_); }
  WeightFormat format() const override { return layers_.back().pointwise.matrices.front().format; }

  Value operator()(Ops& ops, const std::vector<Frames>& features, std::optional<Band> context,
                   EncoderCache* cache) const override;

 private:
  struct Layer {
    bool starts_block;
    std::optional<TimeFilter> depthwise;
    Linear pointwise;
    std::optional<Linear> shortcut;  // From the block's input.
  };

  int stride_;
  std::vector<Layer> layers_;
};

}  // namespace parakeet
