#pragma once

#include <algorithm>
#include <vector>

namespace parakeet {

// The last rows that an op saw in a stream's earlier passes.
class History {
 public:
  explicit History(int most_rows) : most_rows_(most_rows) {}

  int count() const { return std::min(most_rows_, held_); }
  // Valid until the next `extend`.
  const float* rows() const { return values_.data() + values_.size() - count() * width_; }

  // Room for more rows, right after those that `count` covered.
  float* extend(int rows, size_t width) {
    width_ = width;
    const size_t kept = count() * width;
    if (values_.size() + rows * width > values_.capacity()) {
      values_.erase(values_.begin(), values_.end() - static_cast<ptrdiff_t>(kept));
      // The slack spares most passes that move.
      values_.reserve((most_rows_ + most_rows_ / 4 + rows) * width);
    }
    values_.resize(values_.size() + rows * width);
    held_ = count() + rows;
    return values_.data() + values_.size() - rows * width;
  }

  // Takes back some of the rows of the last `extend`.
  void rewind(int rows) {
    held_ -= rows;
    values_.resize(values_.size() - rows * width_);
  }

 private:
  int most_rows_;
  int held_ = 0;
  size_t width_ = 0;
  std::vector<float> values_;
};

}  // namespace parakeet
