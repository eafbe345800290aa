// The single-threaded routines that exist once per instruction set. None allocates or throws.
#pragma once

#include <vector>

#include "kernels/layout.h"

namespace parakeet {

struct Norm {
  const float* gain = nullptr;
  const float* bias = nullptr;
};
constexpr float kNormEpsilon = 1e-5F;

enum class Activation : uint8_t { kNone, kRelu, kSilu };

// One panel of output = residual + scale * activation(inputs x matrix + bias). Pointers are to column 0.
struct PanelMatmul {
  const Matrix* matrix;
  int first_column;
  const uint8_t* prepared;
  int rows;
  Activation activation;
  float scale;
  const float* residual;  // May be null, or the output itself.
  float* output;
  size_t stride;
};

PARAKEET_INLINE size_t prepare_scratch_floats(int inputs) { return round_up(inputs, kRotationBlock); }
constexpr int kMostTileRows = 8;
PARAKEET_INLINE size_t matmul_scratch_floats(int rows) {
  return static_cast<size_t>(kDepthBlock + kMostTileRows + rows) * kPanelColumns;
}

// Queries come in chunks, and see keys from `left` frames before their chunk's first to `right` frames after it.
struct Band {
  int left;
  int right;
  int chunk = 1;

  PARAKEET_INLINE int first_key(int query) const {
    const int first = query - query % chunk - left;
    return first < 0 ? 0 : first;
  }
  PARAKEET_INLINE int end_key(int query, int length) const {
    const int end = query - query % chunk + right + 1;
    return end > length ? length : end;
  }
  // The furthest that a key lies from its query.
  PARAKEET_INLINE int reach() const { return left + chunk - 1 > right ? left + chunk - 1 : right; }
};

// Frames that every query also sees, and that themselves see every frame, without regard to position.
struct GlobalTokens {
  int count = 0;
  int spacing = 1;
  int offset = 0;  // From the usual queries, keys and values to the ones for this.
};

// One head's projected positions, in strips. Column origin + j - i belongs to query i and key j.
struct PositionStrips {
  uint8_t* data;
  int origin;
  bool narrow;  // bfloat16 instead of float.
};

// Some queries of one head of one sequence. Keys and values start at frame 0, queries and output at `first_query`.
struct AttentionTask {
  const float* queries;
  size_t query_stride;
  const float* keys;
  const float* values;
  size_t stride;
  float* output;
  size_t output_stride;
  int length;
  int head_size;
  int first_query;
  int end_query;
  Band band;
  GlobalTokens global;
  const float* content_bias;
  const float* position_bias;
  PositionStrips positions;
};

constexpr int kQueryTile = 12;
PARAKEET_INLINE size_t score_stride(int keys) { return round_up(keys + kQueryTile, kStripColumns) + 3 * kStripColumns; }

// `keys` bounds the number of keys that the task's queries see between them.
PARAKEET_INLINE size_t attention_scratch_floats(int keys, int head_size) {
  const size_t padded_head = round_up(head_size, kStripColumns);
  return 2 * score_stride(keys) * (padded_head + kQueryTile) + 2 * padded_head * kQueryTile;
}

// Filters that keep channels apart. Weights are [tap][channel].
struct DepthwiseFilter {
  const float* weights;
  const float* bias;
  int channels;
  int taps;
};

// The inputs of one output frame, or of kFilteredFrames, which share each reading of the weights.
constexpr int kFilteredFrames = 6;
struct FilteredRows {
  const float* data;
  size_t tap_stride;
  int frames = 1;
  size_t frame_stride = 0;
};

struct MelFilter {
  int first_bin;
  int bins;
  const float* weights;
};

struct MelPlan {
  int fft_size;
  int hop;
  int mels;
  float preemphasis;
  float log_guard;
  const float* window;      // Centred in fft_size values.
  const float* twiddles;    // cos and sin of -2 pi k / fft_size, for k up to fft_size / 2.
  const int* bit_reversed;  // For fft_size / 2 points.
  const MelFilter* filters;
};
PARAKEET_INLINE size_t mel_scratch_floats(const MelPlan& plan) {
  return static_cast<size_t>(kStripColumns) * (3 * plan.fft_size + plan.hop);
}

struct Choice {
  int index;
  float probability;
};

struct Kernels {
  const char* name;

  // The bytes from one prepared row to the next.
  size_t (*prepared_stride)(const Matrix& matrix);
  // Puts one row, normalised first if `norm` is given, into the form that `matrix` multiplies with.
  void (*prepare_row)(const Matrix& matrix, const float* row, const Norm* norm, uint8_t* prepared, float* scratch);
  void (*multiply_panel)(const PanelMatmul& matmul, float* scratch);
  void (*layer_norm)(const float* row, int width, const Norm& norm, float* output);
  // The int8 format's rotation, without its factor of 1 / sqrt(kRotationBlock), or the transpose of that.
  void (*rotate)(float* values, int count, bool transposed);

  // Turns 16 rows into the strip that starts at `column`.
  void (*pack_positions)(const float* rows, size_t stride, int head_size, const PositionStrips& strips, int column);
  void (*attend)(const AttentionTask& task, float* scratch);

  // The first half of a row times the sigmoid of the second.
  void (*gate)(const float* row, int channels, float* output);
  void (*convolve_time)(const DepthwiseFilter& filter, const FilteredRows& rows, float* output);
  void (*apply_silu)(float* values, int count);
  // One output row [bin][channel] of a 3x3 filter with stride 2. `rows` are [bin][channel] too, and start with their
  // padding. The stem's rows have a single channel, and its output is rectified.
  void (*convolve_grid)(const DepthwiseFilter& filter, const float* const* rows, int bins, float* output);
  void (*convolve_stem)(const DepthwiseFilter& filter, const float* const* rows, int bins, float* output);

  void (*log_mel)(const MelPlan& plan, const float* samples, int64_t sample_count, int first_frame, int frames,
                  float* output, float* scratch);
  // Gates are in the order input, forget, cell, output.
  void (*lstm_cell)(const float* gates, int width, float* cell, float* hidden);
  // The first largest logit and its softmax probability.
  Choice (*choose)(const float* logits, int count);
  // The indices of the largest logits, best first: at most `most`, within `margin` of the best. Returns how many.
  int (*find_leaders)(const float* logits, int count, float margin, int* leaders, int most);
  // One output of an f16 matrix.
  float (*multiply_row)(const Matrix& matrix, int output, const float* inputs);

  // The dot products of a filter with `count` runs of the input, `stride` apart. Taps come in multiples of 16.
  void (*correlate)(const float* filter, int taps, const float* input, size_t stride, int count, float* output);
};

// The sets that this processor runs, fastest first.
std::vector<const Kernels*> supported_kernels();

// The set that PARAKEET_ISA names, or else the fastest.
const Kernels& select_kernels();

}  // namespace parakeet
