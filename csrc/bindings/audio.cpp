#include "base/errors.h"
#include "bindings/bindings.h"

namespace parakeet {
namespace {

py::array_t<float> as_array(Clip clip) { return py::array_t<float>(clip.count, clip.samples); }

}  // namespace

AudioBlock as_block(const FloatArray& samples, int rate) {
  if (samples.ndim() != 2 || samples.shape(1) > INT_MAX) throw AudioError("samples must be [frames, channels]");
  return {samples.data(), samples.shape(0), static_cast<int>(samples.shape(1)), rate};
}

void bind_audio(py::module_& module) {
  module.attr("MOST_CHANNELS") = kMostChannels;
  module.attr("LOWEST_RATE") = kLowestRate;
  module.attr("HIGHEST_RATE") = kHighestRate;
  module.def("checked_rate", checked_rate, py::arg("rate"));
  py::classh<AudioConverter>(module, "AudioConverter")
      .def(py::init(
               [](int rate, std::optional<int> channel) { return AudioConverter(select_kernels(), rate, channel); }),
           py::arg("rate"), py::arg("channel"))
      .def(
          "convert",
          [](AudioConverter& self, const FloatArray& samples, int rate) {
            const AudioBlock block = as_block(samples, rate);
            self.check(block);
            return as_array(self.convert(block));
          },
          py::arg("samples"), py::arg("rate"))
      .def("finish", [](AudioConverter& self) { return as_array(self.finish()); });
}

}  // namespace parakeet
