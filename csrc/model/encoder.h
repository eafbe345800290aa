#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "model/scope.h"

namespace parakeet {

// What an encoder carries from one pass of a stream to the next.
struct EncoderCache {
  struct Layer {
    History attention;
    History convolution;
  };
  static constexpr int kRepeatedFrames = 2;  // Covers what the subsampling looks back at.

  // Forgets the last frames of the last pass.
  void rewind(int frames) {
    for (Layer& layer : layers) {
      layer.attention.rewind(frames);
      layer.convolution.rewind(frames);
    }
  }

  Band band;
  int repeated_frames = 0;  // Of a pass's subsampled frames, those that are only there as context.
  std::vector<Layer> layers{};
};

// From features to a vector for each frame.
class Encoder {
 public:
  Encoder() = default;
  virtual ~Encoder() = default;
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;

  virtual const char* name() const = 0;
  virtual int width() const = 0;
  virtual int layer_count() const = 0;
  virtual int subsampling_factor() const = 0;
  virtual int output_length(int feature_frames) const = 0;
  virtual WeightFormat format() const = 0;
  // The bands that it can stream with, the usual one first.
  virtual std::vector<Band> stream_bands() const { return {}; }
  // Of those that it was trained with, the one that looks furthest ahead. None if attention is global.
  virtual std::optional<Band> widest_band() const { return {}; }
  // The band for a cache that holds up to that many frames, if the encoder can use one at all.
  virtual std::optional<Band> resumable_band(int /*frames*/) const { return {}; }

  // Leaves room for a prompt and a head.
  int most_ops() const { return kOpsPerLayer * (layer_count() + 1); }

  // `context` replaces the model's own attention span. With a cache, the one sequence continues a stream.
  virtual Value operator()(Ops& ops, const std::vector<Frames>& features, std::optional<Band> context,
                           EncoderCache* cache) const = 0;

 protected:
  // Keeps a copy with the taps outermost, and with a batch norm folded in if there is one.
  DepthwiseFilter bind_filter(const Scope& scope, const float* weights, int channels, int taps,
                              const Scope* batch_norm = nullptr);

 private:
  static constexpr int kOpsPerLayer = 9;

  std::deque<Frames> filters_;
};

}  // namespace parakeet
