#include "stream/stream.h"

#include "bindings/bindings.h"

namespace parakeet {
namespace {

// A passage, the pending text and the events.
template <class Step>
py::tuple update_of(Stream& stream, bool is_last, const Step& step) {
  Update update;
  {
    const py::gil_scoped_release release;
    update = step();
  }
  const double rate = stream.sample_rate();
  py::list events;
  for (const Event& event : update.events) {
    events.append(py::make_tuple(event.name(), static_cast<double>(event.time) / rate));
  }
  const Passage passage{joined_text(update.words), update.words, stream.position(), is_last, stream.language()};
  return py::make_tuple(as_tuple(passage, rate), update.pending, events);
}

}  // namespace

void bind_stream(py::module_& module) {
  py::class_<Stream>(module, "Stream")
      .def(py::init(&Stream::open), py::keep_alive<1, 2>())
      .def_property_readonly("unspellable",
                             [](const Stream& self) { return self.settings().search.hotwords.unspellable(); })
      .def("accept",
           [](Stream& self, const FloatArray& samples) {
             return update_of(self, false, [&] { return self.accept(as_clip(samples)); });
           })
      .def("finish", [](Stream& self) { return update_of(self, true, [&] { return self.finish(); }); });
}

}  // namespace parakeet
