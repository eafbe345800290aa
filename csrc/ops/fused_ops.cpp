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
  size_t sequence_row;
  int sequence_length;
  int first;
  int count;
};

class FusedOps final : public Ops {
 public:
  FusedOps(Cpu& cpu, FusedMemory& memory, int most_ops)
      : cpu_(cpu), memory_(memory), context_(memory.runner.begin(most_ops)), positions_(cpu) {}

  Value subsample(const Subsampler& subsampler, const std::vector<Frames>& features) override {
    for (const Frames& sequence : features) rows_ += lengths_.emplace_back(subsampler.reduce(sequence.count()));
    return fresh(subsampler.projection.outputs(), nullptr, [this, &subsampler, &features](float* output) {
      const Profile::Scope scope(cpu_.profile(), Stage::kSubsampling);
      subsample_fused(cpu_, subsampler, features, memory_.wide_rows, output);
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

  Value attend(const Attention& attention, Band band, Value input) override {
    return fresh(width(input) / 3, input, [this, &attention, band, input](float* output) {
      const Profile::Scope scope(cpu_.profile(), Stage::kAttention);
      compute_attention(attention, band, data(input), output);
    });
  }

  Value convolve(const DepthwiseFilter& filter, Value input) override {
    return fresh(filter.channels, input, [this, &filter, input](float* output) {
      const Profile::Scope scope(cpu_.profile(), Stage::kConvolution);
      const std::vector<Stretch> tiles = split(kConvolutionTile, 1);
      cpu_.pool().run(static_cast<int>(tiles.size()),
                      [&](int task, int thread) { convolve_tile(filter, tiles[task], data(input), output, thread); });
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
    for (const int length : lengths_) {
      for_blocks(length, most, [&](int first, int count) { stretches.push_back({row, length, first, count}); });
      row += length;
    }
    return stretches;
  }

  void compute_attention(const Attention& attention, Band band, const float* input, float* output) {
    const int longest = *std::max_element(lengths_.begin(), lengths_.end());
    const PositionTable table = positions_.table(attention, std::min(longest - 1, std::max(band.left, band.right)));
    const size_t channels = attention.position.outputs();
    const int head_size = table.head_size;
    const std::vector<Stretch> blocks = split(kMostQueriesPerTask, attention.heads);
    const int block_count = static_cast<int>(blocks.size());
    cpu_.pool().run(block_count * attention.heads, [&](int task, int thread) {
      const Stretch& block = blocks[task % block_count];
      const int head = task / block_count;
      const int column = head * head_size;
      const float* queries = input + block.sequence_row * 3 * channels + column;
      const auto keys = std::min<int64_t>(block.sequence_length, int64_t{block.count} + band.left + band.right);
      cpu_.kernels().attend({queries, queries + channels, queries + 2 * channels, 3 * channels,
                             output + block.sequence_row * channels + column, channels, block.sequence_length,
                             head_size, block.first, block.first + block.count, band, attention.content_bias + column,
                             attention.position_bias + column, table.head(head)},
                            cpu_.scratch(thread, attention_scratch_floats(static_cast<int>(keys), head_size)));
    });
  }

  void convolve_tile(const DepthwiseFilter& filter, const Stretch& tile, const float* input, float* output,
                     int thread) {
    const size_t channels = filter.channels;
    float* gated = cpu_.scratch(thread, (tile.count + filter.taps - 1) * channels);
    for (int row = 0; row < tile.count + filter.taps - 1; ++row) {
      const int time = tile.first + row - filter.taps / 2;
      if (time < 0 || time >= tile.sequence_length) {
        std::fill_n(gated + row * channels, channels, 0.0F);
      } else {
        cpu_.kernels().gate(input + (tile.sequence_row + time) * 2 * channels, filter.channels, gated + row * channels);
      }
      if (const int ready = row - filter.taps + 1; ready >= 0) {
        cpu_.kernels().convolve_time(filter, gated + ready * channels,
                                     output + (tile.sequence_row + tile.first + ready) * channels);
      }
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
