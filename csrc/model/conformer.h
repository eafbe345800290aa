#pragma once

#include "model/encoder.h"

namespace parakeet {

// The FastConformer, offline or cache-aware.
class Conformer final : public Encoder {
 public:
  Conformer(const GgufFile& file, int mels);

  const char* name() const override { return "FastConformer"; }
  int width() const override { return width_; }
  int layer_count() const override { return static_cast<int>(layers_.size()); }
  int subsampling_factor() const override { return subsampler_.factor(); }
  int output_length(int feature_frames) const override { return subsampler_.reduce(feature_frames); }
  WeightFormat format() const override { return layers_.front().feed_forward1.expand.matrices.front().format; }
  std::vector<Band> stream_bands() const override;
  std::optional<Band> widest_band() const override;
  std::optional<Band> resumable_band(int frames) const override;

  Value operator()(Ops& ops, const std::vector<Frames>& features, std::optional<Band> context,
                   EncoderCache* cache) const override;

 private:
  struct FeedForward {
    Linear expand;
    Linear contract;
  };

  struct Layer {
    FeedForward feed_forward1;
    Linear attention_in;
    Attention attention;
    Linear attention_out;
    Linear convolution_in;
    Convolution convolution;
    Linear convolution_out;
    FeedForward feed_forward2;
    Norm norm_out;
  };

  void bind_subsampler(const GgufFile& file, int mels);
  Layer bind_layer(const GgufFile& file, int index);
  void bind_attention(const GgufFile& file, const Scope& scope, Layer& layer) const;
  Convolution bind_convolution(const GgufFile& file, const Scope& scope);
  Band usual_band(const std::vector<Frames>& features) const;

  int width_;
  Subsampler subsampler_;
  std::vector<Layer> layers_;
  std::vector<Band> bands_;  // Those that it was trained with, the usual one first. None if attention is global.
};

}  // namespace parakeet
