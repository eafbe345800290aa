#include "ops/stock_ops.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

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
  StockOps(Cpu& cpu, DeviceWeights& weights, size_t most_tensors)
      : cpu_(cpu),
        weights_(weights),
        device_(*weights.device()),
        lock_(device_.lock()),
        context_(device_.runner().begin(most_tensors)) {}

  Value subsample(const Subsampler& subsampler, const std::vector<Frames>& features, int skipped) override {
    for (const Frames& sequence : features) lengths_.push_back(subsampler.reduce(sequence.count()) - skipped);
    return join_sequences([&](int index, std::vector<Value>& pieces) {
      for_blocks(lengths_[index], kBlockFrames, [&](int first, int count) {
        pieces.push_back(subsample_block(subsampler, features[index], skipped + first, count));
      });
    });
  }

  Value filter_features(const TimeFilter& filter, int stride, const std::vector<Frames>& features) override {
    for (const Frames& sequence : features) lengths_.push_back(divide_up(sequence.count(), stride));
    return join_sequences([&](int index, std::vector<Value>& pieces) {
      const Frames& sequence = features[index];
      pieces.push_back(filter_centred(filter, input(sequence.row(0), sequence.width(), sequence.count()), stride));
    });
  }

  Value linear(const Linear& linear, Value input, Value residual) override {
    if (linear.norm.gain) input = norm(linear.norm, input);
    // GPU kernels count elements in 32 bits.
    if (input->ne[1] * linear.outputs() > INT_MAX) throw AudioError("too long for a single pass on ", device_.name());
    Value output = ggml_mul_mat(context_, weights_.matrices(linear, cpu_.pool()), input);
    if (Value biases = weights_.biases(linear)) output = ggml_add(context_, output, biases);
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
    Value scaled = ggml_mul(context_, standard, weights_.floats(norm.gain, input->ne[0]));
    return ggml_add(context_, scaled, weights_.floats(norm.bias, input->ne[0]));
  }

  Value rectify(Value input) override { return ggml_relu(context_, input); }

  Value filter(const TimeFilter& filter, Value input) override { return filter_centred(filter, masked_grid(input), 1); }

  Value append_one_hot(Value rows, int index, int count) override {
    Frames& one_hots = owned_.emplace_back(static_cast<int>(rows->ne[1]), count);
    std::fill_n(one_hots.row(0), one_hots.size(), 0.0F);
    for (int row = 0; row < one_hots.count(); ++row) one_hots.row(row)[index] = 1;
    return ggml_concat(context_, rows, input(one_hots.row(0), count, one_hots.count()), 0);
  }

  Value attend(const Attention& attention, Band band, Value input, History* history) override {
    const int channels = attention.position.outputs();
    if (query_blocks_.empty()) plan_attention(attention, band, history ? history->count() : 0);
    const AttentionInputs inputs{input, recall(history, columns(input, channels, input->ne[0] - channels)),
                                 linear(attention.position, sinusoids_, nullptr)};
    std::vector<Value> blocks;
    blocks.reserve(query_blocks_.size());
    for (const QueryBlock& block : query_blocks_) blocks.push_back(attend_block(attention, block, inputs));
    Value output = ggml_reshape_2d(context_, join(blocks, 2), channels, input->ne[1]);
    return attention.global.count > 0 ? with_global_frames(attention, inputs, output) : output;
  }

  Value convolve(const Convolution& convolution, Value input, History* history) override {
    const DepthwiseFilter& filter = convolution.filter;
    Value rows = recall(history, ggml_reshape_2d(context_, masked_grid(input), input->ne[0], input->ne[1]));
    Value gates = ggml_sigmoid(context_, ggml_cont(context_, columns(rows, filter.channels, filter.channels)));
    Value gated = ggml_mul(context_, gates, columns(rows, 0, filter.channels));
    const auto before = static_cast<int>(convolution.lead - (rows->ne[1] - input->ne[1]));
    const int after = filter.taps - 1 - convolution.lead;
    Value grid = ggml_reshape_4d(context_, gated, filter.channels, gated->ne[1] / batch(), 1, batch());
    Value filtered =
        depthwise(filter, ggml_pad_ext(context_, grid, 0, 0, before, after, 0, 0, 0, 0), {filter.taps, 1, 1, 0, 1});
    return ggml_silu(context_, convolution.norm.gain ? norm(convolution.norm, filtered) : filtered);
  }

  std::vector<Frames> run(Value output) override {
    const Profile::Scope scope(cpu_.profile(), Stage::kDevice);
    device_.runner().run(output, [&] {
      for (const auto& [tensor, values] : inputs_) ggml_backend_tensor_set(tensor, values, 0, ggml_nbytes(tensor));
    });
    for (const auto& [history, rows] : remembered_) {
      ggml_backend_tensor_get(rows, history->extend(lengths_.front(), rows->ne[0]), 0, lengths_.front() * rows->nb[1]);
    }
    std::vector<Frames> sequences;
    for (const int length : lengths_) {
      const size_t offset = sequences.size() * length_ * output->nb[1];
      Frames& frames = sequences.emplace_back(length, static_cast<int>(output->ne[0]));
      ggml_backend_tensor_get(output, frames.row(0), offset, frames.size() * sizeof(float));
    }
    return sequences;
  }

 private:
  struct AttentionInputs {
    Value queries;
    Value keys_and_values;
    Value positions;
  };

  // A filter's taps and strides along x and y, and its padding and dilation along x.
  struct Footprint {
    int taps_x;
    int taps_y;
    int stride;
    int padding;
    int dilation;
  };

  // Queries count from the pass's first frame, and keys from that of the history.
  struct QueryBlock {
    int first_query;
    int queries;
    int first_key;
    int keys;
    Value mask;
  };

  int batch() const { return static_cast<int>(lengths_.size()); }

  Value input(const void* values, int64_t width, int rows, ggml_type type = GGML_TYPE_F32) {
    Value tensor = ggml_new_tensor_2d(context_, type, width, rows);
    ggml_set_input(tensor);
    inputs_.emplace_back(tensor, values);
    return tensor;
  }

  Value indices(std::vector<int32_t> values) {
    const std::vector<int32_t>& kept = owned_indices_.emplace_back(std::move(values));
    return input(kept.data(), static_cast<int64_t>(kept.size()), 1, GGML_TYPE_I32);
  }

  Value columns(Value rows, int64_t first, int64_t count) {
    return ggml_view_2d(context_, rows, count, rows->ne[1], rows->nb[1], first * sizeof(float));
  }

  // The history's rows and then these.
  Value recall(History* history, Value rows) {
    if (!history) return rows;
    rows = ggml_cont(context_, rows);
    ggml_set_output(rows);
    remembered_.emplace_back(history, rows);
    if (history->count() == 0) return rows;
    return ggml_concat(context_, input(history->rows(), rows->ne[0], history->count()), rows, 1);
  }

  // add(index, pieces) appends a sequence's frames.
  template <class Add>
  Value join_sequences(const Add& add) {
    length_ = round_up(*std::max_element(lengths_.begin(), lengths_.end()), kLengthMultiple);
    std::vector<Value> pieces;
    for (int index = 0; index < batch(); ++index) {
      add(index, pieces);
      const int missing = length_ - lengths_[index];
      if (missing > 0) pieces.back() = ggml_pad(context_, pieces.back(), 0, missing, 0, 0);
    }
    return join(pieces, 1);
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
  Value depthwise(const DepthwiseFilter& filter, Value grid, Footprint footprint) {
    const auto [taps_x, taps_y, stride, padding, dilation] = footprint;
    Value taps = weights_.floats(filter.weights, filter.channels, filter.taps);
    Value kernel =
        ggml_permute(context_, ggml_reshape_4d(context_, taps, filter.channels, 1, taps_x, taps_y), 3, 2, 0, 1);
    Value filtered = ggml_conv_2d_dw_direct(context_, kernel, ggml_permute(context_, grid, 2, 0, 1, 3), stride, stride,
                                            padding, taps_y / 2, dilation, 1);
    Value rows = ggml_reshape_2d(context_, ggml_permute(context_, filtered, 1, 2, 0, 3), filter.channels,
                                 ggml_nelements(filtered) / filter.channels);
    return ggml_add(context_, rows, weights_.floats(filter.bias, filter.channels));
  }

  Value filter_centred(const TimeFilter& whole, Value grid, int stride) {
    const int taps = whole.filter.taps;
    return depthwise(whole.filter, grid, {taps, 1, stride, taps / 2 * whole.dilation, whole.dilation});
  }

  // A block starts early, and drops the frames that see the padding.
  Value subsample_block(const Subsampler& subsampler, const Frames& features, int first, int count) {
    const int lead = std::min(first, subsampler.lead);
    const int extra = subsampler.lead - 1;
    const int first_row = (first - lead) * subsampler.factor();
    const int rows = std::min(features.count(), (first + count) * subsampler.factor()) - first_row;
    const DepthwiseFilter& stem = subsampler.stem;
    Value taps = ggml_cont(context_, ggml_transpose(context_, weights_.floats(stem.weights, stem.channels, stem.taps)));
    Value image = input(features.row(first_row), features.width(), rows);
    if (extra > 0) image = ggml_pad_ext(context_, image, extra, 0, extra, 0, 0, 0, 0, 0);
    Value patches = ggml_im2col(context_, ggml_reshape_4d(context_, taps, 3, 3, 1, stem.channels), image, 2, 2, 1, 1, 1,
                                1, true, GGML_TYPE_F32);
    int64_t bins = patches->ne[1];
    Value x = ggml_mul_mat(context_, taps, ggml_reshape_2d(context_, patches, stem.taps, bins * patches->ne[2]));
    x = ggml_relu(context_, ggml_add(context_, x, weights_.floats(stem.bias, stem.channels)));
    const auto as_grid = [&] { return ggml_reshape_3d(context_, x, stem.channels, bins, x->ne[1] / bins); };
    for (const Subsampler::Stage& stage : subsampler.stages) {
      Value grid = extra > 0 ? ggml_pad_ext(context_, as_grid(), 0, 0, extra, 0, extra, 0, 0, 0) : as_grid();
      x = linear(stage.pointwise, depthwise(stage.depthwise, grid, {3, 3, 2, 1, 1}), nullptr);
      bins = subsampler.halve(static_cast<int>(bins));
    }
    x = ggml_cont_2d(context_, ggml_transpose(context_, as_grid()), bins * stem.channels, x->ne[1] / bins);
    return linear(subsampler.projection, ggml_view_2d(context_, x, x->ne[0], count, x->nb[1], lead * x->nb[1]),
                  nullptr);
  }

  // [channel, frame, 1, sequence], with zeros for the padding.
  Value masked_grid(Value rows) {
    if (!padding_mask_) {
      Frames& mask = owned_.emplace_back(length_ * batch(), 1);
      for (int row = 0; row < mask.count(); ++row) *mask.row(row) = row % length_ < lengths_[row / length_] ? 1 : 0;
      padding_mask_ = input(mask.row(0), 1, mask.count());
    }
    return ggml_reshape_4d(context_, ggml_mul(context_, rows, padding_mask_), rows->ne[0], length_, 1, batch());
  }

  void plan_attention(const Attention& attention, Band band, int past) {
    past_ = past;
    for (int first = 0; first < length_; first += kBlockFrames) {
      const int end = std::min(length_, first + kBlockFrames);
      const int first_key = band.first_key(past + first) / kLengthMultiple * kLengthMultiple;
      const int end_key = past + round_up(band.end_key(past + end - 1, past + length_) - past, kLengthMultiple);
      QueryBlock& block =
          query_blocks_.emplace_back(QueryBlock{first, end - first, first_key, end_key - first_key, {}});
      block.mask = attention_mask(block, band, attention.global);
      radius_ = std::max({radius_, past + end - first_key, end_key - past - first});
    }
    Frames& sinusoids = owned_.emplace_back(2 * radius_, attention.position.inputs());
    fill_sinusoids(cpu_.pool(), -radius_, sinusoids.count(), sinusoids.width(), sinusoids.row(0));
    sinusoids_ = input(sinusoids.row(0), sinusoids.width(), sinusoids.count());
    if (attention.global.count > 0) plan_global_tokens(attention.global);
  }

  void plan_global_tokens(const GlobalTokens& global) {
    std::vector<int32_t> frames;
    std::vector<int32_t> sources(static_cast<size_t>(length_) * batch());
    std::iota(sources.begin(), sources.end(), 0);
    for (int sequence = 0; sequence < batch(); ++sequence) {
      for (int frame = 0; frame < global.count * global.spacing; frame += global.spacing) {
        const int row = sequence * length_ + std::min(frame, length_ - 1);
        if (frame < length_) sources[row] = static_cast<int32_t>(sources.size() + frames.size());
        frames.push_back(row);
      }
    }
    global_frames_ = indices(std::move(frames));
    output_sources_ = indices(std::move(sources));
    global_mask_ = attention_mask({0, global.count, 0, length_, {}}, kGlobalAttention, {}, false);
  }

  // The global tokens' columns come last. With `own_key`, a padding frame sees itself, or it might see nothing.
  Value attention_mask(const QueryBlock& block, Band band, const GlobalTokens& global, bool own_key = true) {
    const int keys = block.keys + global.count;
    Frames& mask = owned_.emplace_back(block.queries * batch(), keys);
    cpu_.for_rows(mask.count(), [&](int row, int /*thread*/) {
      const int query = past_ + block.first_query + row % block.queries;
      const int length = past_ + lengths_[row / block.queries];
      const int begin = band.first_key(query);
      std::fill_n(mask.row(row), keys, -INFINITY);
      std::fill_n(mask.row(row) + begin - block.first_key, std::max(0, band.end_key(query, length) - begin), 0.0F);
      if (own_key) mask.row(row)[query - block.first_key] = 0;
      std::fill_n(mask.row(row) + block.keys, std::min(global.count, divide_up(length, global.spacing)), 0.0F);
    });
    return ggml_reshape_4d(context_, input(mask.row(0), keys, mask.count()), keys, block.queries, 1, batch());
  }

  // [value, frame, head, sequence] of the channels from `column` on.
  Value heads_of(const Attention& attention, Value rows, int column, int first, int count, int sequences) {
    const size_t head_size = attention.position.outputs() / attention.heads;
    return ggml_view_4d(context_, rows, static_cast<int64_t>(head_size), count, attention.heads, sequences, rows->nb[1],
                        head_size * sizeof(float), rows->nb[1] * (rows->ne[1] / sequences),
                        first * rows->nb[1] + column * sizeof(float));
  }

  Value global_heads(const Attention& attention, Value rows, int column) {
    Value chosen = ggml_get_rows(context_, columns(rows, column, attention.position.outputs()), global_frames_);
    return heads_of(attention, chosen, 0, 0, attention.global.count, batch());
  }

  // Returns [value, head, query, sequence].
  Value mix(Value scores, Value mask, Value values) {
    Value weights = ggml_soft_max_ext(context_, scores, mask, 1 / std::sqrt(static_cast<float>(values->ne[0])), 0);
    Value mixed = ggml_mul_mat(context_, ggml_cont(context_, ggml_transpose(context_, values)), weights);
    return ggml_cont(context_, ggml_permute(context_, mixed, 0, 2, 1, 3));
  }

  Value attend_block(const Attention& attention, const QueryBlock& block, const AttentionInputs& inputs) {
    const int heads = attention.heads;
    const int channels = attention.position.outputs();
    const auto queries = [&](int column) {
      return heads_of(attention, inputs.queries, column, block.first_query, block.queries, batch());
    };
    const auto queries_plus = [&](const float* bias) {
      Value per_head =
          ggml_reshape_3d(context_, weights_.floats(bias, channels / heads, heads), channels / heads, 1, heads);
      return ggml_add(context_, queries(0), per_head);
    };

    const int first_distance = block.first_key - (past_ + block.first_query + block.queries);
    Value reached = heads_of(attention, inputs.positions, 0, radius_ + first_distance, block.keys + block.queries, 1);
    Value by_distance = ggml_mul_mat(context_, reached, queries_plus(attention.position_bias));
    // Each query's row starts one distance earlier than the last.
    Value by_key = ggml_view_4d(context_, by_distance, block.keys, block.queries, heads, batch(),
                                by_distance->nb[1] - sizeof(float), by_distance->nb[2], by_distance->nb[3],
                                block.queries * sizeof(float));
    if (device_.needs_aligned_rows()) by_key = ggml_cont(context_, by_key);
    Value keys = heads_of(attention, inputs.keys_and_values, 0, block.first_key, block.keys, batch());
    Value values = heads_of(attention, inputs.keys_and_values, channels, block.first_key, block.keys, batch());
    Value scores = ggml_add(context_, ggml_mul_mat(context_, keys, queries_plus(attention.content_bias)), by_key);
    if (const GlobalTokens& global = attention.global; global.count > 0) {
      Value global_keys = global_heads(attention, inputs.keys_and_values, global.offset);
      scores = ggml_concat(context_, scores, ggml_mul_mat(context_, global_keys, queries(global.offset)), 0);
      values = ggml_concat(context_, values, global_heads(attention, inputs.keys_and_values, channels), 1);
    }
    return mix(scores, block.mask, values);
  }

  // Replaces the global tokens' own rows by their attention to every frame.
  Value with_global_frames(const Attention& attention, const AttentionInputs& inputs, Value output) {
    const int channels = attention.position.outputs();
    const auto all = [&](int column) {
      return heads_of(attention, inputs.keys_and_values, attention.global.offset + column, 0, length_, batch());
    };
    Value scores = ggml_mul_mat(context_, all(0), global_heads(attention, inputs.queries, attention.global.offset));
    Value own = ggml_reshape_2d(context_, mix(scores, global_mask_, all(channels)), channels, global_frames_->ne[0]);
    return ggml_get_rows(context_, ggml_concat(context_, output, own, 1), output_sources_);
  }

  Cpu& cpu_;
  DeviceWeights& weights_;
  Device& device_;
  Device::Lock lock_;
  ggml_context* context_;
  std::vector<int> lengths_;
  int length_ = 0;
  std::vector<std::pair<Value, const void*>> inputs_;
  std::vector<std::pair<History*, Value>> remembered_;
  std::deque<Frames> owned_;
  std::deque<std::vector<int32_t>> owned_indices_;

  // Shared by all layers.
  Value padding_mask_ = nullptr;
  std::vector<QueryBlock> query_blocks_;
  Value sinusoids_ = nullptr;
  int radius_ = 0;
  int past_ = 0;
  Value global_frames_ = nullptr;
  Value global_mask_ = nullptr;
  Value output_sources_ = nullptr;
};

}  // namespace

std::unique_ptr<Ops> make_stock_ops(Cpu& cpu, DeviceWeights& weights, int most_ops,
                                    const std::vector<Frames>& features) {
  int longest = 0;
  for (const Frames& sequence : features) longest = std::max(longest, sequence.count());
  // Subsampling shortens a sequence at least four times.
  const size_t blocks = longest / (4 * kBlockFrames) + 2;
  return std::make_unique<StockOps>(cpu, weights, (most_ops + 2 * features.size()) * blocks * kMostTensorsPerBlock);
}

}  // namespace parakeet
