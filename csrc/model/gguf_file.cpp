#include "model/gguf_file.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string_view>

#include "base/errors.h"
#include "ops/ggml_log.h"
#include "ops/weight_formats.h"

namespace parakeet {
namespace {

// The header ends within this many bytes, or the file is not one of ours.
constexpr size_t kMostHeaderBytes = size_t{4} << 20;
// ggml compares each name with all before it.
constexpr uint64_t kMostEntries = 1 << 14;

std::string describe(const std::vector<int64_t>& shape) {
  std::string text;
  for (const int64_t size : shape) text += concat(text.empty() ? "" : " x ", size);
  return text.empty() ? "1" : text;
}

std::vector<int64_t> squeezed(std::vector<int64_t> shape) {
  shape.erase(std::remove(shape.begin(), shape.end(), 1), shape.end());
  return shape;
}

gguf_context* parse_header(const uint8_t* data, size_t size) {
  const std::string_view start(reinterpret_cast<const char*>(data), std::min(size, kMostHeaderBytes));
  if (start.substr(0, 4) != "GGUF") throw ModelError("not a GGUF file");
  uint64_t counts[2] = {};  // Of tensors and of keys. They follow the version.
  if (start.size() >= 8 + sizeof(counts)) std::memcpy(counts, start.data() + 8, sizeof(counts));
  if (std::max(counts[0], counts[1]) > kMostEntries) {
    throw ModelError("the GGUF header is damaged, or lists more than ", kMostEntries, " tensors or keys");
  }
  const GgmlErrorCapture errors;  // They would only add lines to the one below.
  gguf_context* header = gguf_init_from_buffer(start.data(), start.size(), {true, nullptr});
  if (!header) throw ModelError("the GGUF header is damaged, cut short, or not that of a Parakeet model");
  return header;
}

}  // namespace

GgufFile::GgufFile(const std::string& path) : mapping_(std::make_unique<MappedFile>(path)), data_(mapping_->data()) {
  read_header(mapping_->size());
}

GgufFile::GgufFile(Buffer bytes) : bytes_(std::move(bytes)), data_(bytes_.data<uint8_t>()) {
  read_header(bytes_.size());
}

void GgufFile::read_header(size_t size) {
  header_.reset(parse_header(data_, size));
  const size_t start = gguf_get_data_offset(header_.get());
  for (int64_t id = gguf_get_n_tensors(header_.get()) - 1; id >= 0; --id) {
    const size_t offset = gguf_get_tensor_offset(header_.get(), id);
    const size_t bytes = gguf_get_tensor_size(header_.get(), id);
    if (std::max(offset, bytes) > size || start + offset + bytes > size) {
      throw ModelError("the file is truncated: it has ", size, " of ", start + offset + bytes, " bytes");
    }
    if ((start + offset) % sizeof(float) != 0) throw ModelError("the file's tensors are not aligned");
  }
}

bool GgufFile::has_key(const std::string& key) const { return gguf_find_key(header_.get(), key.c_str()) >= 0; }

bool GgufFile::has_key_under(const std::string& prefix) const {
  for (int64_t id = 0; id < gguf_get_n_kv(header_.get()); ++id) {
    if (std::string_view(gguf_get_key(header_.get(), id)).rfind(prefix, 0) == 0) return true;
  }
  return false;
}

int64_t GgufFile::find_key(const std::string& key, gguf_type type) const {
  const int64_t id = gguf_find_key(header_.get(), key.c_str());
  if (id < 0) throw ModelError("the key ", key, " is missing");
  const gguf_type found = gguf_get_kv_type(header_.get(), id);
  if (found != type) throw ModelError("the key ", key, " is ", gguf_type_name(found), ", not ", gguf_type_name(type));
  return id;
}

int64_t GgufFile::find_array(const std::string& key, gguf_type type) const {
  const int64_t id = find_key(key, GGUF_TYPE_ARRAY);
  if (gguf_get_arr_type(header_.get(), id) != type) {
    throw ModelError("the key ", key, " is not an array of ", gguf_type_name(type));
  }
  return id;
}

int GgufFile::integer(const std::string& key, int lowest, int highest, std::optional<int> fallback) const {
  const int64_t id = gguf_find_key(header_.get(), key.c_str());
  if (id < 0 && fallback) return *fallback;
  const bool is_signed = id >= 0 && gguf_get_kv_type(header_.get(), id) == GGUF_TYPE_INT32;
  const int64_t value = is_signed ? int64_t{gguf_get_val_i32(header_.get(), id)}
                                  : int64_t{gguf_get_val_u32(header_.get(), find_key(key, GGUF_TYPE_UINT32))};
  if (value < lowest || value > highest) {
    throw ModelError("the key ", key, " is ", value, ", outside ", lowest, " to ", highest);
  }
  return static_cast<int>(value);
}

float GgufFile::real(const std::string& key, std::optional<float> fallback) const {
  if (fallback && !has_key(key)) return *fallback;
  const float value = gguf_get_val_f32(header_.get(), find_key(key, GGUF_TYPE_FLOAT32));
  if (!std::isfinite(value)) throw ModelError("the key ", key, " is not a finite number");
  return value;
}

bool GgufFile::flag(const std::string& key, bool fallback) const {
  return has_key(key) ? gguf_get_val_bool(header_.get(), find_key(key, GGUF_TYPE_BOOL)) : fallback;
}

std::string GgufFile::text(const std::string& key, const std::optional<std::string>& fallback) const {
  if (fallback && !has_key(key)) return *fallback;
  return gguf_get_val_str(header_.get(), find_key(key, GGUF_TYPE_STRING));
}

std::vector<int> GgufFile::integers(const std::string& key) const {
  const int64_t id = find_array(key, GGUF_TYPE_INT32);
  const auto* values = static_cast<const int32_t*>(gguf_get_arr_data(header_.get(), id));
  return {values, values + gguf_get_arr_n(header_.get(), id)};
}

std::vector<std::string> GgufFile::texts(const std::string& key) const {
  const int64_t id = find_array(key, GGUF_TYPE_STRING);
  std::vector<std::string> values(gguf_get_arr_n(header_.get(), id));
  for (size_t i = 0; i < values.size(); ++i) values[i] = gguf_get_arr_str(header_.get(), id, i);
  return values;
}

bool GgufFile::has_tensor(const std::string& name) const { return gguf_find_tensor(header_.get(), name.c_str()) >= 0; }

int64_t GgufFile::find_tensor(const std::string& name, const std::vector<int64_t>& shape) const {
  const int64_t id = gguf_find_tensor(header_.get(), name.c_str());
  if (id < 0) throw ModelError("the tensor ", name, " is missing");
  const int64_t* sizes = gguf_get_tensor_ne(header_.get(), id);
  const std::vector<int64_t> found = squeezed({sizes[3], sizes[2], sizes[1], sizes[0]});
  if (found != squeezed(shape))
    throw ModelError("the tensor ", name, " is ", describe(found), ", not ", describe(shape));
  return id;
}

const uint8_t* GgufFile::tensor_data(int64_t id) const {
  return data_ + gguf_get_data_offset(header_.get()) + gguf_get_tensor_offset(header_.get(), id);
}

const float* GgufFile::floats(const std::string& name, std::initializer_list<int> shape) const {
  const int64_t id = find_tensor(name, {shape.begin(), shape.end()});
  const ggml_type type = gguf_get_tensor_type(header_.get(), id);
  if (type != GGML_TYPE_F32) throw ModelError("the tensor ", name, " is ", ggml_type_name(type), ", not f32");
  return reinterpret_cast<const float*>(tensor_data(id));
}

bool GgufFile::has_matrix(const std::string& weight_name) const {
  return std::any_of(kFormats.begin(), kFormats.end(), [&](const FormatInfo& info) {
    return has_tensor(info.is_ours() ? concat(weight_name, ".", info.name) : weight_name);
  });
}

Matrix GgufFile::matrix(const std::string& weight_name, const std::string& bias_name, int outputs, int inputs) const {
  const float* bias = has_tensor(bias_name) ? floats(bias_name, {outputs}) : nullptr;
  for (const FormatInfo& info : kFormats) {
    if (!info.is_ours()) continue;
    const std::string name = concat(weight_name, ".", info.name);
    if (!has_tensor(name)) continue;
    const std::optional<size_t> bytes = encoded_bytes(info.format, outputs, inputs);
    if (!bytes) throw ModelError("the tensor ", name, " has longer rows than its type allows");
    const int64_t id = find_tensor(name, {static_cast<int64_t>(*bytes)});
    if (gguf_get_tensor_type(header_.get(), id) != info.storage) throw ModelError("the tensor ", name, " is not bytes");
    return {info.format, outputs, inputs, tensor_data(id), bias};
  }
  const int64_t id = find_tensor(weight_name, {outputs, inputs});
  const ggml_type type = gguf_get_tensor_type(header_.get(), id);
  for (const FormatInfo& info : kFormats) {
    if (info.storage == type && !info.is_ours() && encoded_bytes(info.format, outputs, inputs)) {
      return {info.format, outputs, inputs, tensor_data(id), bias};
    }
  }
  throw ModelError("the tensor ", weight_name, " has the unsupported type ", ggml_type_name(type));
}

}  // namespace parakeet
