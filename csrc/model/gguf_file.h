#pragma once

#include <ggml-cpp.h>

#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "base/platform.h"
#include "kernels/layout.h"

namespace parakeet {

// A GGUF file of any network, mapped or in memory. ggml aborts on a key of the wrong type and accepts a truncated file,
// so every access is checked here and throws ModelError. A key without a fallback must exist.
class GgufFile {
 public:
  explicit GgufFile(const std::string& path);
  // The whole buffer is the file.
  explicit GgufFile(Buffer bytes);

  bool is_mapped() const { return mapping_ != nullptr; }

  bool has_key(const std::string& key) const;
  bool has_key_under(const std::string& prefix) const;
  int integer(const std::string& key, int lowest, int highest, std::optional<int> fallback = {}) const;
  float real(const std::string& key, std::optional<float> fallback = {}) const;
  bool flag(const std::string& key, bool fallback) const;
  std::string text(const std::string& key, const std::optional<std::string>& fallback = {}) const;
  std::vector<int> integers(const std::string& key) const;
  std::vector<std::string> texts(const std::string& key) const;

  bool has_tensor(const std::string& name) const;
  // Shapes are outermost first, and dimensions of 1 do not count.
  const float* floats(const std::string& name, std::initializer_list<int> shape) const;
  // A layer's matrix in any format, with its bias if the file has one.
  bool has_matrix(const std::string& weight_name) const;
  Matrix matrix(const std::string& weight_name, const std::string& bias_name, int outputs, int inputs) const;

 private:
  void read_header(size_t size);
  int64_t find_key(const std::string& key, gguf_type type) const;
  int64_t find_array(const std::string& key, gguf_type type) const;
  int64_t find_tensor(const std::string& name, const std::vector<int64_t>& shape) const;
  const uint8_t* tensor_data(int64_t id) const;

  std::unique_ptr<MappedFile> mapping_;
  Buffer bytes_;
  const uint8_t* data_;  // In one of those two.
  gguf_context_ptr header_;
};

}  // namespace parakeet
