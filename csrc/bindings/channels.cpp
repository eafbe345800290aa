#include "pipeline/channels.h"

#include "base/errors.h"
#include "bindings/bindings.h"

namespace parakeet {
namespace {

size_t count_frames(const Mixer& mixer, const FloatArray& samples) {
  if (static_cast<size_t>(samples.shape(1)) != mixer.channels()) throw AudioError("the count of channels has changed");
  return samples.shape(0);
}

FloatArray mix(const Mixer& mixer, const FloatArray& samples) {
  FloatArray mono(samples.shape(0));
  mixer.mix(samples.data(), count_frames(mixer, samples), mono.mutable_data());
  return mono;
}

}  // namespace

void bind_channels(py::module_& module) {
  module.attr("MOST_CHANNELS") = kMostChannels;
  py::class_<Mixer>(module, "Mixer")
      .def(py::init<size_t>())
      .def("judge",
           [](Mixer& self, const FloatArray& samples) { self.judge(samples.data(), count_frames(self, samples)); })
      .def("mix", mix);
}

}  // namespace parakeet
