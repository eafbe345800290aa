#include "model/conformer.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "ops/positions.h"

namespace parakeet {
namespace {

constexpr int kLongestGlobalAttention = 8192;
constexpr int kLocalContext = 128;
constexpr int kWidestContext = 10000;

std::string key(const char* name) { return std::string("parakeet.encoder.") + name; }

std::vector<Band> read_bands(const GgufFile& file) {
  const std::string style = file.text(key("att_context_style"), "regular");
  const bool chunked = style == "chunked_limited";
  if (!chunked && style != "regular") throw ModelError("'", style, "' attention is not supported");
  std::vector<int> sides = {file.integer(key("att_context_left"), -1, kWidestContext, -1),
                            file.integer(key("att_context_right"), -1, kWidestContext, -1)};
  if (sides == std::vector{-1, -1}) return {};
  if (file.has_key(key("att_context_presets"))) {
    const std::vector<int> presets = file.integers(key("att_context_presets"));
    if (!presets.empty()) sides = presets;
  }
  std::vector<Band> bands;
  for (size_t at = 0; at < sides.size(); at += 2) {
    if (at + 1 == sides.size() || std::max(sides[at], sides[at + 1]) > kWidestContext) {
      throw ModelError("the key ", key("att_context_presets"), " does not hold pairs up to ", kWidestContext);
    }
    Band band{sides[at] < 0 ? kGlobalAttention.left : sides[at],
              sides[at + 1] < 0 ? kGlobalAttention.right : sides[at + 1]};
    if (chunked && sides[at + 1] >= 0) band.chunk = band.right + 1;
    band.left -= band.left % band.chunk;
    bands.push_back(band);
  }
  return bands;
}

}  // namespace

Conformer::Conformer(const GgufFile& file, int mels)
    : width_(file.integer(key("d_model"), 2, kLargestDimension)), bands_(read_bands(file)) {
  bind_subsampler(file, mels);
  for (int index = 0, layers = file.integer(key("n_layers"), 1, 1024); index < layers; ++index) {
    layers_.push_back(bind_layer(file, index));
  }
}

std::vector<Band> Conformer::stream_bands() const {
  const Layer& layer = layers_.front();
  const bool is_causal = subsampler_.lead == 2 && layer.convolution.lead == layer.convolution.filter.taps - 1;
  std::vector<Band> bands;
  std::copy_if(bands_.begin(), bands_.end(), std::back_inserter(bands), [&](Band band) {
    return is_causal && layer.attention.global.count == 0 && band.chunk == band.right + 1 &&
           band.left <= kWidestContext;
  });
  return bands;
}

std::optional<Band> Conformer::widest_band() const {
  if (bands_.empty()) return {};
  return *std::max_element(bands_.begin(), bands_.end(), [](Band a, Band b) { return a.right < b.right; });
}

std::optional<Band> Conformer::resumable_band(int frames) const {
  const Band own = bands_.empty() ? kGlobalAttention : bands_.front();
  if (layers_.front().attention.global.count > 0 || own.chunk > 1) return {};
  return Band{std::min(own.left, frames), std::min(own.right, frames)};
}

Band Conformer::usual_band(const std::vector<Frames>& features) const {
  if (!bands_.empty()) return bands_.front();
  const bool is_long = std::any_of(features.begin(), features.end(), [&](const Frames& sequence) {
    return output_length(sequence.count()) > kLongestGlobalAttention;
  });
  return is_long ? Band{kLocalContext, kLocalContext} : kGlobalAttention;
}

Value Conformer::operator()(Ops& ops, const std::vector<Frames>& features, std::optional<Band> context,
                            EncoderCache* cache) const {
  const Band band = cache ? cache->band : context.value_or(usual_band(features));
  if (cache) cache->layers.resize(layers_.size(), {History(band.left), History(layers_.front().convolution.lead)});
  Value x = ops.subsample(subsampler_, features, cache ? cache->repeated_frames : 0);
  for (size_t index = 0; index < layers_.size(); ++index) {
    const Layer& layer = layers_[index];
    EncoderCache::Layer* past = cache ? &cache->layers[index] : nullptr;
    x = ops.feed_forward(layer.feed_forward1.expand, layer.feed_forward1.contract, x);
    Value y = ops.linear(layer.attention_in, x, nullptr);
    x = ops.linear(layer.attention_out, ops.attend(layer.attention, band, y, past ? &past->attention : nullptr), x);
    y = ops.linear(layer.convolution_in, x, nullptr);
    x = ops.linear(layer.convolution_out, ops.convolve(layer.convolution, y, past ? &past->convolution : nullptr), x);
    x = ops.feed_forward(layer.feed_forward2.expand, layer.feed_forward2.contract, x);
    x = ops.norm(layer.norm_out, x);
  }
  return x;
}

void Conformer::bind_subsampler(const GgufFile& file, int mels) {
  const int factor = file.integer(key("subsampling_factor"), 4, 16);
  const int channels = file.integer(key("subsampling_conv_channels"), 2, 4096);
  if ((factor & (factor - 1)) != 0) throw ModelError("a subsampling factor of ", factor, " is not supported");
  const Scope scope = Scope(file) / "encoder.pre_encode";
  const auto filter = [&](int index) {
    const Scope conv = scope / "conv" / index;
    return bind_filter(conv, conv.floats("weight", {channels, 3, 3}), channels, 9);
  };
  subsampler_.lead = file.flag(key("causal_downsampling"), false) ? 2 : 1;
  subsampler_.stem = filter(0);
  for (int index = 2; subsampler_.factor() < factor; index += 3) {
    subsampler_.stages.push_back(
        {filter(index), (scope / "conv" / (index + 1)).linear(channels, channels, {}, Activation::kRelu)});
  }
  const float scale = file.flag(key("xscaling"), true) ? std::sqrt(static_cast<float>(width_)) : 1;
  subsampler_.projection =
      (scope / "out").linear(width_, channels * subsampler_.reduce(mels), {}, Activation::kNone, scale);
}

Conformer::Layer Conformer::bind_layer(const GgufFile& file, int index) {
  const Scope scope = Scope(file) / "encoder.layers" / index;
  const int hidden = file.integer(key("ff_dim"), 1, kLargestDimension);
  const auto feed_forward = [&](const std::string& name) {
    const Norm norm = (scope / ("norm_" + name)).norm(width_);
    return FeedForward{(scope / name / "linear1").linear(hidden, width_, norm, Activation::kSilu),
                       (scope / name / "linear2").linear(width_, hidden, {}, Activation::kNone, 0.5F)};
  };
  Layer layer;
  layer.feed_forward1 = feed_forward("feed_forward1");
  layer.attention_in.norm = (scope / "norm_self_att").norm(width_);
  bind_attention(file, scope / "self_attn", layer);
  const Scope conv = scope / "conv";
  layer.convolution_in = (conv / "pointwise_conv1").linear(2 * width_, width_, (scope / "norm_conv").norm(width_));
  layer.convolution = bind_convolution(file, conv);
  layer.convolution_out = (conv / "pointwise_conv2").linear(width_, width_);
  layer.feed_forward2 = feed_forward("feed_forward2");
  layer.norm_out = (scope / "norm_out").norm(width_);
  return layer;
}

void Conformer::bind_attention(const GgufFile& file, const Scope& scope, Layer& layer) const {
  const int heads = file.integer(key("n_heads"), 1, width_);
  if (width_ % heads != 0 || width_ % 2 != 0) {
    throw ModelError("a width of ", width_, " is odd, or does not divide into ", heads, " heads");
  }
  GlobalTokens global{file.integer(key("global_tokens"), 0, 256, 0),
                      file.integer(key("global_tokens_spacing"), 1, 4096, 1)};
  std::vector<const char*> names = {"linear_q", "linear_k", "linear_v"};
  if (global.count > 0 && (scope / "global_q").has_matrix()) {
    names.insert(names.end(), {"global_q", "global_k", "global_v"});
    global.offset = 3 * width_;
  }
  for (const char* name : names) {
    const Matrix& matrix = layer.attention_in.matrices.emplace_back((scope / name).matrix(width_, width_));
    if (input_format(matrix.format) != input_format(layer.attention_in.matrices.front().format)) {
      throw ModelError("a layer's query, key and value weights are of different kinds");
    }
  }
  layer.attention = {heads,
                     (scope / "linear_pos").linear(width_, width_),
                     scope.floats("pos_bias_u", {heads, width_ / heads}),
                     scope.floats("pos_bias_v", {heads, width_ / heads}),
                     std::make_shared<PositionCache>(),
                     global};
  layer.attention_out = (scope / "linear_out").linear(width_, width_);
}

Convolution Conformer::bind_convolution(const GgufFile& file, const Scope& scope) {
  const int taps = file.integer(key("conv_kernel"), 1, 255);
  if (taps % 2 == 0) throw ModelError("a convolution with an even kernel size (", taps, ") is not supported");
  const std::string kind = file.text(key("conv_norm_type"), "batch_norm");
  const bool folds = kind == "batch_norm";
  if (!folds && kind != "layer_norm") throw ModelError("a convolution module with '", kind, "' is not supported");
  const Scope depthwise = scope / "depthwise_conv";
  const Scope norm = scope / "batch_norm";  // A layer norm has that name too.
  return {bind_filter(depthwise, depthwise.floats("weight", {width_, taps}), width_, taps, folds ? &norm : nullptr),
          file.flag(key("conv_causal"), false) ? taps - 1 : taps / 2, folds ? Norm{} : norm.norm(width_)};
}

}  // namespace parakeet
