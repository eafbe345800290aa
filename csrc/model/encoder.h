#pragma once

#include <deque>
#include <vector>

#include "model/scope.h"

namespace parakeet {

// The FastConformer.
class Encoder {
 public:
  Encoder(const GgufFile& file, int mels);
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;

  int width() const { return width_; }
  int layer_count() const { return static_cast<int>(layers_.size()); }
  int subsampling_factor() const { return subsampler_.factor(); }
  WeightFormat format() const { return layers_.front().feed_forward1.expand.matrices.front().format; }
  // Leaves room for a head.
  int most_ops() const { return kOpsPerLayer * (layer_count() + 1); }

  Value operator()(Ops& ops, const std::vector<Frames>& features, Band band) const;

 private:
  static constexpr int kOpsPerLayer = 9;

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
    DepthwiseFilter filter;
    Linear convolution_out;
    FeedForward feed_forward2;
    Norm norm_out;
  };

  void bind_subsampler(const GgufFile& file, int mels);
  Layer bind_layer(const Scope& scope, int heads, int hidden, int taps);
  // Keeps a copy with the taps outermost, and with a batch norm folded in if there is one.
  DepthwiseFilter bind_filter(const Scope& scope, const float* weights, int channels, int taps,
                              const Scope* batch_norm);

  int width_;
  Subsampler subsampler_;
  std::vector<Layer> layers_;
  std::deque<Frames> filters_;
};

}  // namespace parakeet
