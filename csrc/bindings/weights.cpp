#include "base/errors.h"
#include "bindings/bindings.h"
#include "ops/weight_formats.h"

namespace parakeet {
namespace {

ByteArray encode(const std::string& name, const FloatArray& weights) {
  const WeightFormat format = format_named(name);
  const auto outputs = static_cast<int>(weights.shape(0));
  const auto inputs = static_cast<int>(weights.shape(1));
  const std::optional<size_t> bytes = encoded_bytes(format, outputs, inputs);
  if (!bytes) throw OptionError(name, " cannot hold rows of ", inputs);
  ByteArray encoded(static_cast<py::ssize_t>(*bytes));
  uint8_t* target = encoded.mutable_data();
  const py::gil_scoped_release release;
  encode_matrix(format, weights.data(), outputs, inputs, target);
  return encoded;
}

FloatArray decode(const std::string& name, const ByteArray& encoded, int outputs, int inputs) {
  const WeightFormat format = format_named(name);
  if (outputs < 1 || inputs < 1 || encoded_bytes(format, outputs, inputs) != static_cast<size_t>(encoded.size())) {
    throw ModelError(encoded.size(), " bytes of ", name, " are not ", outputs, " x ", inputs, " weights");
  }
  FloatArray weights({outputs, inputs});
  decode_rows({format, outputs, inputs, encoded.data()}, 0, outputs, weights.mutable_data());
  return weights;
}

}  // namespace

void bind_weights(py::module_& module) {
  module.def("encoded_bytes", [](const std::string& name, int outputs, int inputs) {
    return encoded_bytes(format_named(name), outputs, inputs);
  });
  module.def("weight_types", [] {
    std::vector<std::string_view> names(kFormats.size());
    std::transform(kFormats.begin(), kFormats.end(), names.begin(), [](const FormatInfo& info) { return info.name; });
    return names;
  });
  module.def("encode_matrix", encode);
  module.def("decode_matrix", decode);
}

}  // namespace parakeet
