// Owned memory, aligned to cache lines and never initialised.
#pragma once

#include <cstddef>
#include <memory>
#include <new>

namespace parakeet {

class Buffer {
 public:
  // Room for `count` values. Growing discards the contents.
  template <class T>
  T* reserve(size_t count) {
    if (count * sizeof(T) > size_) {
      data_.reset();
      size_ = 0;
      data_.reset(::operator new(count * sizeof(T), kAlignment));
      size_ = count * sizeof(T);
    }
    return data<T>();
  }

  template <class T>
  T* data() const {
    return static_cast<T*>(data_.get());
  }

  size_t size() const { return size_; }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Release {
    void operator()(void* data) const { ::operator delete(data, kAlignment); }
  };
  std::unique_ptr<void, Release> data_;
  size_t size_ = 0;
};

// A sequence of equally wide float vectors: features, encoder output or logits.
class Frames {
 public:
  Frames() = default;
  Frames(int count, int width) : count_(count), width_(width) { values_.reserve<float>(size()); }

  int count() const { return count_; }
  int width() const { return width_; }
  size_t size() const { return static_cast<size_t>(count_) * width_; }
  float* row(int index) { return values_.data<float>() + static_cast<size_t>(index) * width_; }
  const float* row(int index) const { return values_.data<float>() + static_cast<size_t>(index) * width_; }

 private:
  int count_ = 0;
  int width_ = 0;
  Buffer values_;
};

}  // namespace parakeet
