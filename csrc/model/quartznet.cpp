#include "model/quartznet.h"

#include "base/errors.h"

namespace parakeet {

QuartzNet::QuartzNet(const GgufFile& file, int mels) : stride_(file.integer("parakeet.encoder.stride", 1, 16)) {
  int width = mels;
  for (int block = 0, blocks = file.integer("parakeet.encoder.n_blocks", 1, 256); block < blocks; ++block) {
    const auto setting = [&](const char* name, int highest) {
      return file.integer(concat("parakeet.encoder.blocks.", block, ".", name), 1, highest);
    };
    const int channels = setting("channels", kLargestDimension);
    const int taps = setting("taps", 255);
    const Scope scope = Scope(file) / "encoder.blocks" / block;
    const int block_inputs = width;
    for (int repeat = 0, repeats = setting("repeats", 64); repeat < repeats; ++repeat, width = channels) {
      Layer& layer = layers_.emplace_back(
          Layer{repeat == 0, {}, (scope / repeat / "pointwise_conv1").linear(channels, width), {}});
      if (const Scope conv = scope / repeat / "depthwise_conv"; conv.has_tensor("weight")) {
        if (taps % 2 == 0) throw ModelError("a convolution with an even kernel size (", taps, ") is not supported");
        layer.depthwise = {bind_filter(conv, conv.floats("weight", {width, taps}), width, taps),
                           setting("dilation", 16)};
      }
      if (const Scope shortcut = scope / "out"; repeat + 1 == repeats && shortcut.has_matrix()) {
        if (block == 0) throw ModelError("a first block with a residual connection is not supported");
        layer.shortcut = shortcut.linear(channels, block_inputs);
      } else {
        layer.pointwise.activation = Activation::kRelu;
      }
    }
  }
  if (!layers_.front().depthwise) throw ModelError("the first convolution is not separable");
}

Value QuartzNet::operator()(Ops& ops, const std::vector<Frames>& features, std::optional<Band> /*context*/,
                            EncoderCache* /*cache*/) const {
  Value x = nullptr;
  Value block_input = nullptr;
  for (const Layer& layer : layers_) {
    if (layer.starts_block) block_input = x;
    if (layer.depthwise)
      x = x ? ops.filter(*layer.depthwise, x) : ops.filter_features(*layer.depthwise, stride_, features);
    x = layer.shortcut ? ops.rectify(ops.linear(layer.pointwise, x, ops.linear(*layer.shortcut, block_input, nullptr)))
                       : ops.linear(layer.pointwise, x, nullptr);
  }
  return x;
}

}  // namespace parakeet
