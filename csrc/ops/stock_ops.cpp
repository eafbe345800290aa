#include "ops/stock_ops.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "base/errors.h"
#include "ops/positions.h"

namespace parakeet {
namespace {

// Subsampling and attention go through this many frames at a time, which keeps their memory linear in the length.
constexpr int kBlockFrames = 512;
constexpr int kLengthMultiple = 8;  // Tensor cores want aligned rows.
constexpr int kMostTensorsPerBlock = 48;

class StockOps final : public Ops {
 public:
  StockOps(Cpu& cpu, Device& device, size_t most_tensors)
      : cpu_(cpu), device_(device), lock_(device.lock()), context_(device.runner().begin(most_tensors)) {}

  Value subsample(const Subsampler& subsampler, const std::vector<Frames>& features) override {
    for (const Frames& sequence : features) lengths_.push_back(subsampler.reduce(sequence.count()));
    length_ = round_up(*std::max_element(lengths_.begin(), lengths_.end()), kLengthMultiple);
    std::vector<Value> pieces;
    for (const Frames& sequence : features) {
      const int length = subsampler.reduce(sequence.count());
      for_blocks(length, kBlockFrames,
                 [&](int first, int count) { pieces.push_back(subsample_block(subsampler, sequence, first, count)); });
      if (length < length_) pieces.back() = ggml_pad(context_, pieces.back(), 0, length_ - length, 0, 0);
    }
    return join(pieces, 1);
  }

  Value linear(const Linear& linear, Value input, Value residual) override {
    if (linear.norm.gain) input = norm(linear.norm, input);
    // GPU kernels count elements in 32 bits.
    if (input->ne[1] * linear.outputs() > INT_MAX) throw AudioError("too long for a single pass on ", device_.name());
    Value output = ggml_mul_mat(context_, device_.weights(linear, cpu_.pool()), input);
    if (Value biases = device_.biases(linear)) output = ggml_add(context_, output, biases);
    if (linear.activation == Activation::kRelu) output = ggml_relu(context_, output);
    if (linear.activation == Activation::kSilu) output = ggml_silu(context_, output);
    if (linear.scale != 1) output = ggml_scale(context_, output, linear.scale);
    return residual ? ggml_add(context_, residual, output) : output;
  }

  Value feed_forward(const Linear& first, const Linear& second, Value input) override {
    return linear(second, linear(first, input, nullptr), input);
  }

  Value norm(const Norm& norm, Value input) override {
    Value standard = ggml_norm(context_, input, kNormEpsilon);
    Value scaled = ggml_mul(context_, standard, device_.floats(norm.gain, input->ne[0]));
    return ggml_add(context_, scaled, device_.floats(norm.bias, input->ne[0]));
  }

  Value attend(const Attention& attention, Band band, Value input) override {
    const int channels = attention.position.outputs();
    if (query_blocks_.empty()) plan_attention(band, channels);
    Value positions = linear(attention.position, sinusoids_, nullptr);
    std::vector<Value> blocks;
    blocks.reserve(query_blocks_.size());
    for (const QueryBlock& block : query_blocks_) blocks.push_back(attend_block(attention, block, input, positions));
    return ggml_reshape_2d(context_, join(blocks, 2), channels, input->ne[1]);
  }

  Value convolve(const DepthwiseFilter& filter, Value input) override {
    const auto half = [&](size_t index) {
      return ggml_view_2d(context_, input, filter.channels, input->ne[1], input->nb[1], index * input->nb[1] / 2);
    };
    Value gated = ggml_mul(context_, ggml_sigmoid(context_, ggml_cont(context_, half(1))), half(0));
    Value grid =
        ggml_reshape_4d(context_, ggml_mul(context_, gated, padding_mask()), filter.channels, length_, 1, batch());
    return ggml_silu(context_, depthwise(filter, grid, filter.taps, 1, 1));
  }

  std::vector<Frames> run(Value output) override {
    const Profile::Scope scope(cpu_.profile(), Stage::kDevice);
    device_.runner().run(output, [&] {
      for (const auto& [tensor, values] : inputs_) ggml_backend_tensor_set(tensor, values, 0, ggml_nbytes(tensor));
    });
    std::vector<Frames> sequences;
    for (const int length : lengths_) {
      const size_t offset = sequences.size() * length_ * output->nb[1];
      Frames& frames = sequences.emplace_back(length, static_cast<int>(output->ne[0]));
      ggml_backend_tensor_get(output, frames.row(0), offset, frames.size() * sizeof(float));
    }
    return sequences;
  }

 private:
  struct QueryBlock {
    int first_query;
    int queries;
    int first_key;
    int keys;
    Value mask;
  };

  int batch() const { return static_cast<int>(lengths_.size()); }

  Value input(const float* values, int width, int rows) {
    Value tensor = ggml_new_tensor_2d(context_, GGML_TYPE_F32, width, rows);
    ggml_set_input(tensor);
    inputs_.emplace_back(tensor, values);
    return tensor;
  }

  // In pairs, so that nothing is copied more than a few times.
  Value join(std::vector<Value> pieces, int axis) {
    for (size_t step = 1; step < pieces.size(); step *= 2) {
      for (size_t i = 0; i + step < pieces.size(); i += 2 * step) {
        pieces[i] = ggml_concat(context_, pieces[i], pieces[i + step], axis);
      }
    }
    return pieces.front();
  }

  // From [channel, x, y, sequence] to rows of channels, with the bias added.
  Value depthwise(const DepthwiseFilter& filter, Value grid, int taps_x, int taps_y, int stride) {
    Value taps = device_.floats(filter.weights, filter.channels, filter.taps);
    Value kernel =
        ggml_permute(context_, ggml_reshape_4d(context_, taps, filter.channels, 1, taps_x, taps_y), 3, 2, 0, 1);
    Value filtered = ggml_conv_2d_dw_direct(context_, kernel, ggml_permute(context_, grid, 2, 0, 1, 3), stride, stride,
                                            taps_x / 2, taps_y / 2, 1, 1);
    Value rows = ggml_reshape_2d(context_, ggml_permute(context_, filtered, 1, 2, 0, 3), filter.channels,
                                 ggml_nelements(filtered) / filter.channels);
    return ggml_add(context_, rows, device_.floats(filter.bias, filter.channels));
  }

  // A block starts one frame early, and drops that frame: only it sees the padding.
  Value subsample_block(const Subsampler& subsampler, const Frames& features, int first, int count) {
    const int lead = std::min(first, 1);
    const int first_row = (first - lead) * subsampler.factor();
    const int rows = std::min(features.count(), (first + count) * subsampler.factor()) - first_row;
    const DepthwiseFilter& stem = subsampler.stem;
    Value taps = ggml_cont(context_, ggml_transpose(context_, device_.floats(stem.weights, stem.channels, stem.taps)));
    Value patches =
        ggml_im2col(context_, ggml_reshape_4d(context_, taps, 3, 3, 1, stem.channels),
                    input(features.row(first_row), features.width(), rows), 2, 2, 1, 1, 1, 1, true, GGML_TYPE_F32);
    int64_t bins = patches->ne[1];
    Value x = ggml_mul_mat(context_, taps, ggml_reshape_2d(context_, patches, stem.taps, bins * patches->ne[2]));
    x = ggml_relu(context_, ggml_add(context_, x, device_.floats(stem.bias, stem.channels)));
    const auto as_grid = [&] { return ggml_reshape_3d(context_, x, stem.channels, bins, x->ne[1] / bins); };
    for (const Subsampler::Stage& stage : subsampler.stages) {
      x = linear(stage.pointwise, depthwise(stage.depthwise, as_grid(), 3, 3, 2), nullptr);
      bins = divide_up(bins, 2);
    }
    x = ggml_cont_2d(context_, ggml_transpose(context_, as_grid()), bins * stem.channels, lead + count);
    return linear(subsampler.projection, ggml_view_2d(context_, x, x->ne[0], count, x->nb[1], lead * x->nb[1]),
                  nullptr);
  }

  Value padding_mask() {
    if (padding_mask_) return padding_mask_;
    Frames& mask = owned_.emplace_back(length_ * batch(), 1);
    for (int row = 0; row < mask.count(); ++row) *mask.row(row) = row % length_ < lengths_[row / length_] ? 1 : 0;
    return padding_mask_ = input(mask.row(0), 1, mask.count());
  }

  void plan_attention(Band band, int channels) {
    for (int first = 0; first < length_; first += kBlockFrames) {
      const int end = std::min(length_, first + kBlockFrames);
      const int first_key = std::max(0, first - band.left) / kLengthMultiple * kLengthMultiple;
      const int end_key = round_up(std::min(length_, end + band.right), kLengthMultiple);
      QueryBlock& block =
          query_blocks_.emplace_back(QueryBlock{first, end - first, first_key, end_key - first_key, {}});
      block.mask = attention_mask(block, band);
      radius_ = std::max({radius_, end - first_key, end_key - first});
    }
    Frames& sinusoids = owned_.emplace_back(2 * radius_, channels);
    fill_sinusoids(cpu_.pool(), -radius_, sinusoids.count(), channels, sinusoids.row(0));
    sinusoids_ = input(sinusoids.row(0), channels, sinusoids.count());
  }

  // A padding frame still sees itself, or its softmax would have no terms.
  Value attention_mask(const QueryBlock& block, Band band) {
    Frames& mask = owned_.emplace_back(block.queries * batch(), block.keys);
    cpu_.for_rows(mask.count(), [&](int row, int /*thread*/) {
      const int query = block.first_query + row % block.queries;
      const int begin = std::max(block.first_key, query - band.left);
      const int end = std::min(lengths_[row / block.queries], query + band.right + 1);
      std::fill_n(mask.row(row), block.keys, -INFINITY);
      std::fill_n(mask.row(row) + begin - block.first_key, std::max(0, end - begin), 0.0F);
      mask.row(row)[query - block.first_key] = 0;
    });
    return ggml_reshape_4d(context_, input(mask.row(0), block.keys, mask.count()), block.keys, block.queries, 1,
                           batch());
  }

  // Returns [value, head, query, sequence].
  Value attend_block(const Attention& attention, const QueryBlock& block, Value input, Value positions) {
    const int heads = attention.heads;
    const int head_size = attention.position.outputs() / heads;
    const size_t head_bytes = head_size * sizeof(float);
    // [value, frame, head, sequence] of the queries, keys or values.
    const auto part = [&](Value rows, int index, int first, int count, int sequences) {
      return ggml_view_4d(context_, rows, head_size, count, heads, sequences, rows->nb[1], head_bytes,
                          rows->nb[1] * length_, first * rows->nb[1] + head_bytes * heads * index);
    };
    const auto queries_plus = [&](const float* bias) {
      Value per_head = ggml_reshape_3d(context_, device_.floats(bias, head_size, heads), head_size, 1, heads);
      return ggml_add(context_, part(input, 0, block.first_query, block.queries, batch()), per_head);
    };

    const int first_distance = block.first_key - (block.first_query + block.queries);
    Value reached = part(positions, 0, radius_ + first_distance, block.keys + block.queries, 1);
    Value by_distance = ggml_mul_mat(context_, reached, queries_plus(attention.position_bias));
    // Each query's row starts one distance earlier than the last.
    Value by_key = ggml_view_4d(context_, by_distance, block.keys, block.queries, heads, batch(),
                                by_distance->nb[1] - sizeof(float), by_distance->nb[2], by_distance->nb[3],
                                block.queries * sizeof(float));
    Value keys = part(input, 1, block.first_key, block.keys, batch());
    Value scores = ggml_add(context_, ggml_mul_mat(context_, keys, queries_plus(attention.content_bias)), by_key);
    Value weights = ggml_soft_max_ext(context_, scores, block.mask, 1 / std::sqrt(static_cast<float>(head_size)), 0);
    Value values = ggml_cont(context_, ggml_transpose(context_, part(input, 2, block.first_key, block.keys, batch())));
    return ggml_cont(context_, ggml_permute(context_, ggml_mul_mat(context_, values, weights), 0, 2, 1, 3));
  }

  Cpu& cpu_;
  Device& device_;
  std::unique_lock<std::mutex> lock_;
  ggml_context* context_;
  std::vector<int> lengths_;
  int length_ = 0;
  std::vector<std::pair<Value, const float*>> inputs_;
  std::deque<Frames> owned_;

  // Shared by all layers.
  Value padding_mask_ = nullptr;
  std::vector<QueryBlock> query_blocks_;
  Value sinusoids_ = nullptr;
  int radius_ = 0;
};

}  // namespace

std::unique_ptr<Ops> make_stock_ops(Cpu& cpu, Device& device, int most_ops, const std::vector<Frames>& features) {
  int longest = 0;
  for (const Frames& sequence : features) longest = std::max(longest, sequence.count());
  // Subsampling shortens a sequence at least four times.
  const size_t blocks = longest / (4 * kBlockFrames) + 2;
  return std::make_unique<StockOps>(cpu, device, (most_ops + 2 * features.size()) * blocks * kMostTensorsPerBlock);
}

}  // namespace parakeet
