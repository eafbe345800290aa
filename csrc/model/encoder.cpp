#include "model/encoder.h"

#include <cmath>

#include "base/errors.h"
#include "ops/positions.h"

namespace parakeet {
namespace {

std::string key(const char* name) { return std::string("parakeet.encoder.") + name; }

void refuse_unsupported(const GgufFile& file) {
  if (file.text(key("att_context_style"), "regular") != "regular" || file.flag(key("causal_downsampling"), false) ||
      file.flag(key("conv_causal"), false)) {
    throw ModelError("cache-aware streaming models are not supported");
  }
  if (file.flag("parakeet.prompt.present", false)) throw ModelError("models with a language prompt are not supported");
  if (file.flag("parakeet.ternary.present", false)) throw ModelError("ternary weights are not supported");
  if (file.text(key("conv_norm_type"), "batch_norm") != "batch_norm") {
    throw ModelError("only convolution modules with a batch norm are supported");
  }
}

}  // namespace

Encoder::Encoder(const GgufFile& file, int mels) : width_(file.integer(key("d_model"), 2, kLargestDimension)) {
  refuse_unsupported(file);
  const int layers = file.integer(key("n_layers"), 1, 1024);
  const int heads = file.integer(key("n_heads"), 1, width_);
  const int hidden = file.integer(key("ff_dim"), 1, kLargestDimension);
  const int taps = file.integer(key("conv_kernel"), 1, 255);
  if (width_ % heads != 0 || width_ % 2 != 0) {
    throw ModelError("a width of ", width_, " is odd, or does not divide into ", heads, " heads");
  }
  if (taps % 2 == 0) throw ModelError("a convolution with an even kernel size (", taps, ") is not supported");
  bind_subsampler(file, mels);
  for (int index = 0; index < layers; ++index) {
    layers_.push_back(bind_layer(Scope(file) / "encoder.layers" / index, heads, hidden, taps));
  }
}

Value Encoder::operator()(Ops& ops, const std::vector<Frames>& features, Band band) const {
  Value x = ops.subsample(subsampler_, features);
  for (const Layer& layer : layers_) {
    x = ops.feed_forward(layer.feed_forward1.expand, layer.feed_forward1.contract, x);
    x = ops.linear(layer.attention_out, ops.attend(layer.attention, band, ops.linear(layer.attention_in, x, nullptr)),
                   x);
    x = ops.linear(layer.convolution_out, ops.convolve(layer.filter, ops.linear(layer.convolution_in, x, nullptr)), x);
    x = ops.feed_forward(layer.feed_forward2.expand, layer.feed_forward2.contract, x);
    x = ops.norm(layer.norm_out, x);
  }
  return x;
}

void Encoder::bind_subsampler(const GgufFile& file, int mels) {
  const int factor = file.integer(key("subsampling_factor"), 4, 16);
  const int channels = file.integer(key("subsampling_conv_channels"), 2, 4096);
  if ((factor & (factor - 1)) != 0) throw ModelError("a subsampling factor of ", factor, " is not supported");
  const Scope scope = Scope(file) / "encoder.pre_encode";
  const auto filter = [&](int index) {
    const Scope conv = scope / "conv" / index;
    return bind_filter(conv, conv.floats("weight", {channels, 3, 3}), channels, 9, nullptr);
  };
  subsampler_.stem = filter(0);
  for (int index = 2; subsampler_.factor() < factor; index += 3) {
    subsampler_.stages.push_back(
        {filter(index), (scope / "conv" / (index + 1)).linear(channels, channels, {}, Activation::kRelu)});
  }
  const float scale = file.flag(key("xscaling"), true) ? std::sqrt(static_cast<float>(width_)) : 1;
  subsampler_.projection =
      (scope / "out").linear(width_, channels * subsampler_.reduce(mels), {}, Activation::kNone, scale);
}

Encoder::Layer Encoder::bind_layer(const Scope& scope, int heads, int hidden, int taps) {
  const auto feed_forward = [&](const std::string& name) {
    const Norm norm = (scope / ("norm_" + name)).norm(width_);
    return FeedForward{(scope / name / "linear1").linear(hidden, width_, norm, Activation::kSilu),
                       (scope / name / "linear2").linear(width_, hidden, {}, Activation::kNone, 0.5F)};
  };
  Layer layer;
  layer.feed_forward1 = feed_forward("feed_forward1");

  const Scope attention = scope / "self_attn";
  layer.attention_in.norm = (scope / "norm_self_att").norm(width_);
  for (const char* name : {"linear_q", "linear_k", "linear_v"}) {
    const Matrix& matrix = layer.attention_in.matrices.emplace_back((attention / name).matrix(width_, width_));
    if (input_format(matrix.format) != input_format(layer.attention_in.matrices.front().format)) {
      throw ModelError("a layer's query, key and value weights are of different kinds");
    }
  }
  layer.attention = {heads, (attention / "linear_pos").linear(width_, width_),
                     attention.floats("pos_bias_u", {heads, width_ / heads}),
                     attention.floats("pos_bias_v", {heads, width_ / heads}), std::make_shared<PositionCache>()};
  layer.attention_out = (attention / "linear_out").linear(width_, width_);

  const Scope conv = scope / "conv";
  const Scope depthwise = conv / "depthwise_conv";
  const Scope batch_norm = conv / "batch_norm";
  layer.convolution_in = (conv / "pointwise_conv1").linear(2 * width_, width_, (scope / "norm_conv").norm(width_));
  layer.filter = bind_filter(depthwise, depthwise.floats("weight", {width_, taps}), width_, taps, &batch_norm);
  layer.convolution_out = (conv / "pointwise_conv2").linear(width_, width_);

  layer.feed_forward2 = feed_forward("feed_forward2");
  layer.norm_out = (scope / "norm_out").norm(width_);
  return layer;
}

DepthwiseFilter Encoder::bind_filter(const Scope& scope, const float* weights, int channels, int taps,
                                     const Scope* batch_norm) {
  Frames& rows = filters_.emplace_back(taps + 1, channels);
  float* bias = rows.row(taps);
  const float* stored_bias = scope.has_tensor("bias") ? scope.floats("bias", {channels}) : nullptr;
  for (int channel = 0; channel < channels; ++channel) {
    for (int tap = 0; tap < taps; ++tap) rows.row(tap)[channel] = weights[channel * taps + tap];
    bias[channel] = stored_bias ? stored_bias[channel] : 0;
  }
  if (batch_norm) {
    const Norm affine = batch_norm->norm(channels);
    const float* mean = batch_norm->floats("running_mean", {channels});
    const float* variance = batch_norm->floats("running_var", {channels});
    for (int channel = 0; channel < channels; ++channel) {
      const float gain = affine.gain[channel] / std::sqrt(variance[channel] + kNormEpsilon);
      for (int tap = 0; tap < taps; ++tap) rows.row(tap)[channel] *= gain;
      bias[channel] = (bias[channel] - mean[channel]) * gain + affine.bias[channel];
    }
  }
  return {rows.row(0), bias, channels, taps};
}

}  // namespace parakeet
