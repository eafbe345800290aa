// Attention with relative positions, a few queries at a time. A band as wide as the sequence is global attention.
#pragma once

#include "kernels/kernels.h"
#include "kernels/simd/math.h"
#include "kernels/tiles.h"

namespace parakeet::PARAKEET_ISA {

inline void pack_positions(const float* rows, size_t stride, int head_size, const PositionStrips& strips, int column) {
  const size_t first = static_cast<size_t>(column) * head_size;
  if (!strips.narrow) {
    return pack_rows(rows, stride, kStripColumns, head_size, reinterpret_cast<float*>(strips.data) + first);
  }
  using Narrow = uint16_t __attribute__((vector_size(kLanes * 2)));
  uint16_t* target = reinterpret_cast<uint16_t*>(strips.data) + first;
  for (int step = 0; step < head_size; step += kLanes) {
    float wide[kLanes * kStripColumns];
    const int steps = smaller(kLanes, head_size - step);
    pack_rows(rows + step, stride, kStripColumns, steps, wide);
    for (int i = 0; i < steps * kStripColumns; i += kLanes, target += kLanes) {
      store(target, __builtin_convertvector((load<Words>(wide + i) + 0x8000) >> 16, Narrow));
    }
  }
}

class HeadAttention {
 public:
  HeadAttention(const AttentionTask& task, float* scratch)
      : task_(task),
        first_key_(first_key(task.first_query)),
        key_count_(end_key(task.end_query - 1) - first_key_),
        head_stride_(round_up(task.head_size, kStripColumns)),
        score_stride_(score_stride(key_count_)),
        keys_{scratch, static_cast<size_t>(task.head_size) * kStripColumns},
        values_{keys_.data + score_stride_ * head_stride_, static_cast<size_t>(key_count_) * kStripColumns},
        scores_(values_.data + score_stride_ * head_stride_),
        position_scores_(scores_ + kQueryTile * score_stride_),
        queries_(position_scores_ + kQueryTile * score_stride_),
        context_(queries_ + kQueryTile * head_stride_) {}

  void run() {
    pack_keys_and_values();
    for (int query = task_.first_query; query < task_.end_query; query += kQueryTile) {
      attend_tile(query, smaller(kQueryTile, task_.end_query - query));
    }
  }

 private:
  // A softmax so far: its largest score, and the total of exp(score - peak).
  struct Softmax {
    float peak;
    float total;
  };

  int first_key(int query) const { return task_.band.first_key(query); }
  int end_key(int query) const { return task_.band.end_key(query, task_.length); }
  const float* query_row(int query) const { return task_.queries + (query - task_.first_query) * task_.query_stride; }
  float scale() const { return 1 / __builtin_sqrtf(static_cast<float>(task_.head_size)); }

  void pack_keys_and_values() {
    for (int key = 0; key < key_count_; key += kStripColumns) {
      pack_rows(task_.keys + (first_key_ + key) * task_.stride, task_.stride, key_count_ - key, task_.head_size,
                keys_.at(key));
    }
    for (int key = 0; key < key_count_; ++key) {
      const float* row = task_.values + (first_key_ + key) * task_.stride;
      sweep(task_.head_size, [&](int i, auto lanes) { store(values_.at(i, key), lanes.read(row + i)); });
    }
  }

  // The tile's queries plus a bias, scaled, as the left-hand side of a matmul.
  FloatOperands biased_queries(int query, int count, const float* bias, float* scores) {
    const float factor = scale();
    for (int r = 0; r < count; ++r) {
      const float* row = query_row(query + r);
      float* target = queries_ + r * head_stride_;
      sweep(task_.head_size,
            [=](int i, auto lanes) { store(target + i, (lanes.read(row + i) + lanes.read(bias + i)) * factor); });
    }
    return {queries_, head_stride_, task_.head_size, scores, score_stride_, false};
  }

  // Returns the position column of the first score.
  int score_positions(int query, int count) {
    const PositionStrips& table = task_.positions;
    int lowest = 0;
    int end = 0;
    for (int row = query; row < query + count; ++row) {
      lowest = smaller(lowest, first_key(row) - row);
      end = larger(end, end_key(row) - row);
    }
    const int first = (table.origin + lowest) / kStripColumns * kStripColumns;
    const int columns = table.origin + end - first;
    const FloatOperands operands = biased_queries(query, count, task_.position_bias, position_scores_);
    const size_t offset = static_cast<size_t>(first) * task_.head_size;
    if (table.narrow) {
      multiply_floats(operands, count, Strips<uint16_t>{reinterpret_cast<uint16_t*>(table.data) + offset, keys_.stride},
                      columns);
    } else {
      multiply_floats(operands, count, Strips<float>{reinterpret_cast<float*>(table.data) + offset, keys_.stride},
                      columns);
    }
    return first;
  }

  // Replaces scores by exp(score + position score - their maximum).
  static Softmax exponentiate(float* scores, const float* position_scores, int count) {
    const float peak = max_of(count, [=](int i, auto lanes) PARAKEET_INLINE_LAMBDA {
      const Floats sum = lanes.read(scores + i) + lanes.read(position_scores + i);
      lanes.write(scores + i, sum);
      return sum;
    });
    const float total = sum_of(count, [=](int i, auto lanes) PARAKEET_INLINE_LAMBDA {
      const Floats weight = exp(lanes.read(scores + i) - peak);
      lanes.write(scores + i, weight);
      return weight;
    });
    return {peak, total};
  }

  // Adds one more key, scored without position, to a query's softmax and its weighted sum of values.
  void absorb(const float* query, int key, int value_offset, Softmax& softmax, float* context) const {
    const float* keys = task_.keys + key * task_.stride + task_.global.offset;
    const float* values = task_.values + key * task_.stride + value_offset;
    const float score = scale() * sum_of(task_.head_size, [=](int i, auto lanes) {
                          return lanes.read(query + i) * lanes.read(keys + i);
                        });
    const float peak = __builtin_fmaxf(softmax.peak, score);
    const float old_share = __builtin_expf(softmax.peak - peak);
    const float new_share = __builtin_expf(score - peak);
    softmax = {peak, softmax.total * old_share + new_share};
    sweep(task_.head_size, [=](int i, auto lanes) {
      store(context + i, load(context + i) * old_share + lanes.read(values + i) * new_share);
    });
  }

  void attend_globally(int query, Softmax& softmax, float* context) const {
    const GlobalTokens& global = task_.global;
    const float* row = query_row(query) + global.offset;
    const int end = smaller(task_.length, global.count * global.spacing);
    if (query < end && query % global.spacing == 0) {
      softmax = {-__FLT_MAX__, 0};
      for (int key = 0; key < task_.length; ++key) absorb(row, key, global.offset, softmax, context);
    } else {
      for (int key = 0; key < end; key += global.spacing) absorb(row, key, 0, softmax, context);
    }
  }

  void attend_tile(int query, int count) {
    const int skipped = (first_key(query) - first_key_) / kStripColumns * kStripColumns;
    const int first = first_key_ + skipped;
    const int keys = end_key(query + count - 1) - first;
    multiply_floats(biased_queries(query, count, task_.content_bias, scores_), count,
                    Strips<float>{keys_.at(skipped), keys_.stride}, keys);
    const int first_position = score_positions(query, count);

    Softmax softmaxes[kQueryTile];
    for (int r = 0; r < count; ++r) {
      const int begin = first_key(query + r) - first;
      const int end = end_key(query + r) - first;
      float* row = scores_ + r * score_stride_;
      const int position = task_.positions.origin + first + begin - (query + r) - first_position;
      softmaxes[r] = exponentiate(row + begin, position_scores_ + r * score_stride_ + position, end - begin);
      for (int key = 0; key < begin; ++key) row[key] = 0;
      for (int key = end; key < keys; ++key) row[key] = 0;
    }

    multiply_floats({scores_, score_stride_, keys, context_, head_stride_, false}, count,
                    Strips<float>{values_.at(0, skipped), values_.stride}, task_.head_size);
    for (int r = 0; r < count; ++r) {
      float* row = context_ + r * head_stride_;
      if (task_.global.count > 0) attend_globally(query + r, softmaxes[r], row);
      float* output = task_.output + (query + r - task_.first_query) * task_.output_stride;
      const float share = 1 / softmaxes[r].total;
      sweep(task_.head_size, [=](int i, auto lanes) { lanes.write(output + i, load(row + i) * share); });
    }
  }

  const AttentionTask task_;
  const int first_key_;
  const int key_count_;
  const size_t head_stride_;
  const size_t score_stride_;
  const Strips<float> keys_;
  const Strips<float> values_;
  float* const scores_;
  float* const position_scores_;
  float* const queries_;
  float* const context_;
};

inline void attend(const AttentionTask& task, float* scratch) { HeadAttention(task, scratch).run(); }

}  // namespace parakeet::PARAKEET_ISA
