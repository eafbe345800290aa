#pragma once

#include <string>

#include "model/gguf_file.h"
#include "ops/ops.h"

namespace parakeet {

// No dimension is larger, which keeps products of two within an int.
constexpr int kLargestDimension = 1 << 15;

// The tensors under one prefix of PyTorch's dotted names.
class Scope {
 public:
  explicit Scope(const GgufFile& file, std::string prefix = "") : file_(file), prefix_(std::move(prefix)) {}

  Scope operator/(const std::string& child) const { return Scope(file_, prefix_ + child + "."); }
  Scope operator/(int index) const { return *this / std::to_string(index); }

  bool has_tensor(const std::string& name) const { return file_.has_tensor(prefix_ + name); }
  bool has_matrix() const { return file_.has_matrix(prefix_ + "weight"); }

  const float* floats(const std::string& name, std::initializer_list<int> shape) const {
    return file_.floats(prefix_ + name, shape);
  }
  Norm norm(int width) const { return {floats("weight", {width}), floats("bias", {width})}; }
  Matrix matrix(int outputs, int inputs, const std::string& suffix = "") const {
    return file_.matrix(prefix_ + "weight" + suffix, prefix_ + "bias" + suffix, outputs, inputs);
  }
  Linear linear(int outputs, int inputs, Norm norm = {}, Activation activation = Activation::kNone,
                float scale = 1) const {
    return {{matrix(outputs, inputs)}, norm, activation, scale, file_.is_mapped()};
  }

 private:
  const GgufFile& file_;
  std::string prefix_;
};

}  // namespace parakeet
