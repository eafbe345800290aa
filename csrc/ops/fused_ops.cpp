#include "ops/fused_ops.h"

#include <algorithm>
#include <deque>

#include "ops/fused_subsampling.h"
#include "ops/positions.h"

namespace parakeet {
namespace {

constexpr int kMostQueriesPerTask = 384;
constexpr int kConvolutionTile = 48;

float* data(Value value) { return static_cast<float*>(value->data); }
int width(Value value) { return static_cast<int>(value->ne[0]); }

// Some consecutive frames of one sequence.
struct Stretch {
  int sequence;
  size_t sequence_row;
  int sequence_length;
  int first;
  int count;
};

// An op's input from some column on, after the `past` rows of its history.
struct Source {
  const float* rows;
  size_t stride;
  int past;
};

class FusedOps final : public Ops {
 public:
  FusedOps(Cpu& cpu, FusedMemory& memory, int most_ops)
      : cpu_(cpu), memory_(memory), context_(memory.runner.begin(most_ops)), positions_(cpu) {}

  Value subsample(const Subsampler& subsampler, const std::vector<Frames>& features, int skipped) override {
    for (const Frames& sequence : features)
      rows_ += lengths_.emplace_back(subsampler.reduce(sequence.count()) - skipped);
    return fresh(subsampler.projection.outputs(), nullptr, [this, &subsampler, &features, skipped](float* output) {
      const Profile::Scope scope(cpu_.profile(), Stage::kSubsampling);
      subsample_fused(cpu_, subsampler, features, skipped, memory_.wide_rows, output);
    });
  }

  Value filter_features(const TimeFilter& filter, int stride, const std::vector<Frames>& features) override {
    for (const Frames& sequence : features) rows_ += lengths_.emplace_back(divide_up(sequence.count(), stride));
    return fresh(filter.filter.channels, nullptr, [this, &filter, stride, &features](float* output) {
      for_tiles([&](const Stretch& tile, int /*thread*/) {
        const Frames& sequence = features[tile.sequence];
        filter_tile(filter, stride, tile, sequence.row(0), sequence.count(), output);
      });
    });
  }

  Value linear(const Linear& linear, Value input, Value residual) override {
    const auto compute = [this, &linear, input, residual](float* output) {
      cpu_.linear(linear, data(input), rows_, output, residual ? output : nullptr);
    };
    return residual ? in_place(residual, input, compute) : fresh(linear.outputs(), input, compute);
  }

  // Block by block, so that the wide middle never exists for a whole long input.
  Value feed_forward(const Linear& first, const Linear& second, Value input) override {
    return in_place(input, nullptr, [this, &first, &second](float* values) {
      for_blocks(rows_, kRowBlock, [&](size_t row, int count) {
        float* block = values + row * first.inputs();
        auto* middle = memory_.wide_rows.reserve<float>(static_cast<size_t>(count) * first.outputs());
        cpu_.linear(first, block, count, middle);
        cpu_.linear(second, middle, count, block, block);
      });
    });
  }

  Value norm(const Norm& norm, Value input) override {
    return in_place(input, nullptr, [this, &norm, channels = width(input)](float* values) {
      const Profile::Scope scope(cpu_.profile(), Stage::kNormsAndQuantising);
      cpu_.for_rows(rows_, [&](size_t row, int /*thread*/) {
        cpu_.kernels().layer_norm(values + row * channels, channels, norm, values + row * channels);
      });
    });
  }

  Value rectify(Value input) override {
    return in_place(input, nullptr, [this, channels = width(input)](float* values) {
      cpu_.for_rows(rows_, [&](size_t row, int /*thread*/) {
        std::for_each_n(values + row * channels, channels, [](float& value) { value = std::max(value, 0.0F); });
      });
    });
  }

  Value filter(const TimeFilter& filter, Value input) override {
    return fresh(width(input), input, [this, &filter, input](float* output) {
      for_tiles([&](const Stretch& tile, int /*thread*/) {
        filter_tile(filter, 1, tile, data(input) + tile.sequence_row * width(input), tile.sequence_length, output);
      });
    });
  }

  Value append_one_hot(Value input, int index, int count) override {
    return fresh(width(input) + count, input, [this, input, index, count](float* output) {
      for (size_t row = 0; row < static_cast<size_t>(rows_); ++row, output += count) {
        output = std::copy_n(data(input) + row * width(input), width(input), output);
        std::fill_n(output, count, 0.0F);
        output[index] = 1;
      }
    });
  }

  Value attend(const Attention& attention, Band band, Value input, History* history) override {
    return fresh(attention.position.outputs(), input, [this, &attention, band, input, history](float* output) {
      const Profile::Scope scope(cpu_.profile(), Stage::kAttention);
      compute_attention(attention, band, input, recall(history, input, attention.position.outputs()), output);
    });
  }

  Value convolve(const Convolution& convolution, Value input, History* history) override {
    return fresh(convolution.filter.channels, input, [this, &convolution, input, history](float* output) {
      const Source source = recall(history, input, 0);
      for_tiles([&](const Stretch& tile, int thread) { convolve_tile(convolution, tile, source, output, thread); });
    });
  }

  std::vector<Frames> run(Value output) override {
    memory_.runner.run(output);
    if (failure_) std::rethrow_exception(failure_);
    std::vector<Frames> sequences;
    const float* source = data(output);
    for (const int length : lengths_) {
      Frames& frames = sequences.emplace_back(length, width(output));
      std::copy_n(source, frames.size(), frames.row(0));
      source += frames.size();
    }
    return sequences;
  }

 private:
  using Compute = std::function<void(float* output)>;
  struct Node {
    FusedOps* owner;
    Compute compute;
  };

  // No exception may pass through ggml, so the first is kept for `run`, and later nodes do nothing.
  static void enter(ggml_tensor* output, int /*thread*/, int /*threads*/, void* context) {
    const Node& node = *static_cast<Node*>(context);
    if (node.owner->failure_) return;
    try {
      node.compute(data(output));
    } catch (...) {
      node.owner->failure_ = std::current_exception();
    }
  }

  Node* keep(Compute compute) { return &nodes_.emplace_back(Node{this, std::move(compute)}); }

  Value fresh(int channels, Value input, Compute compute) {
    return ggml_custom_4d(context_, GGML_TYPE_F32, channels, rows_, 1, 1, &input, input ? 1 : 0, enter, 1,
                          keep(std::move(compute)));
  }

  Value in_place(Value target, Value input, Compute compute) {
    return ggml_custom_inplace(context_, target, &input, input ? 1 : 0, enter, 1, keep(std::move(compute)));
  }

  // Stretches of at most `most` frames, and shorter ones if the threads would otherwise lack work.
  std::vector<Stretch> split(int most, int tasks_per_stretch) const {
    const int wanted = divide_up(cpu_.pool().size(), tasks_per_stretch);
    most = std::min(most, std::max(kQueryTile, divide_up(rows_, wanted)));
    std::vector<Stretch> stretches;
    size_t row = 0;
    int sequence = 0;
    for (const int length : lengths_) {
      for_blocks(length, most,
                 [&](int first, int count) { stretches.push_back({sequence, row, length, first, count}); });
      ++sequence;
      row += length;
    }
    return stretches;
  }

  template <class Body>
  void for_tiles(const Body& body) {
    const Profile::Scope scope(cpu_.profile(), Stage::kConvolution);
    const std::vector<Stretch> tiles = split(kConvolutionTile, 1);
    cpu_.pool().run(static_cast<int>(tiles.size()), [&](int task, int thread) { body(tiles[task], thread); });
  }

  Source recall(History* history, Value input, int column) const {
    const size_t stride = width(input);
    if (!history) return {data(input) + column, stride, 0};
    const size_t kept = stride - column;
    const int past = history->count();
    float* target = history->extend(rows_, kept);
    for (int row = 0; row < rows_; ++row) std::copy_n(data(input) + row * stride + column, kept, target + row * kept);
    return {target - past * kept, kept, past};
  }

  void compute_attention(const Attention& attention, Band band, Value input, const Source& source, float* output) {
    const int longest = source.past + *std::max_element(lengths_.begin(), lengths_.end());
    const PositionTable table = positions_.table(attention, std::min(longest - 1, band.reach()));
    const size_t channels = attention.position.outputs();
    const size_t stride = width(input);
    const int head_size = table.head_size;
    const std::vector<Stretch> blocks = split(kMostQueriesPerTask, attention.heads);
    const int block_count = static_cast<int>(blocks.size());
    cpu_.pool().run(block_count * attention.heads, [&](int task, int thread) {
      const Stretch& block = blocks[task % block_count];
      const int head = task / block_count;
      const int column = head * head_size;
      const size_t row = block.sequence_row + block.first;
      const float* keys = source.rows + block.sequence_row * source.stride + column;
      const int length = source.past + block.sequence_length;
      const int first = source.past + block.first;
      const int seen = band.end_key(first + block.count - 1, length) - band.first_key(first);
      cpu_.kernels().attend(
          {data(input) + row * stride + column, stride, keys, keys + channels, source.stride,
           output + row * channels + column, channels, length, head_size, first, first + block.count, band,
           attention.global, attention.content_bias + column, attention.position_bias + column, table.head(head)},
          cpu_.scratch(thread, attention_scratch_floats(seen, head_size)));
    });
  }

  void convolve_tile(const Convolution& convolution, const Stretch& tile, const Source& source, float* output,
                     int thread) {
    const Kernels& kernels = cpu_.kernels();
    const DepthwiseFilter& filter = convolution.filter;
    const size_t channels = filter.channels;
    float* gated = cpu_.scratch(thread, (tile.count + filter.taps - 1) * channels);
    for (int row = 0; row < tile.count + filter.taps - 1; ++row) {
      const int time = source.past + tile.first + row - convolution.lead;
      if (time < 0 || time >= source.past + tile.sequence_length) {
        std::fill_n(gated + row * channels, channels, 0.0F);
      } else {
        kernels.gate(source.rows + (tile.sequence_row + time) * source.stride, filter.channels, gated + row * channels);
      }
      if (const int ready = row - filter.taps + 1; ready >= 0) {
        float* target = output + (tile.sequence_row + tile.first + ready) * channels;
        kernels.convolve_time(filter, {gated + ready * channels, channels}, target);
        if (convolution.norm.gain) kernels.layer_norm(target, filter.channels, convolution.norm, target);
        kernels.apply_silu(target, filter.channels);
      }
    }
  }

  // Taps that fall outside the `length` rows of the sequence are left out.
  void filter_tile(const TimeFilter& whole, int stride, const Stretch& tile, const float* rows, int length,
                   float* output) {
    const size_t channels = whole.filter.channels;
    for (int frame = tile.first, end = tile.first + tile.count, count = 0; frame < end; frame += count) {
      const int start = frame * stride - whole.filter.taps / 2 * whole.dilation;
      const int first_tap = divide_up(std::max(0, -start), whole.dilation);
      DepthwiseFilter part = whole.filter;
      part.weights += first_tap * channels;
      part.taps = std::min(part.taps, divide_up(length - start, whole.dilation)) - first_tap;
      const int last_row = start + (kFilteredFrames - 1) * stride + (whole.filter.taps - 1) * whole.dilation;
      count = start >= 0 && last_row < length && frame + kFilteredFrames <= end ? kFilteredFrames : 1;
      const float* first = rows + (start + first_tap * whole.dilation) * channels;
      cpu_.kernels().convolve_time(part, {first, whole.dilation * channels, count, stride * channels},
                                   output + (tile.sequence_row + frame) * channels);
    }
  }

  Cpu& cpu_;
  FusedMemory& memory_;
  ggml_context* context_;
  PositionProjector positions_;
  std::vector<int> lengths_;
  int rows_ = 0;
  std::deque<Node> nodes_;
  std::exception_ptr failure_;
};

}  // namespace

std::unique_ptr<Ops> make_fused_ops(Cpu& cpu, FusedMemory& memory, int most_ops) {
  return std::make_unique<FusedOps>(cpu, memory, most_ops);
}

}  // namespace parakeet
