#include "base/unicode.h"
#include "bindings/bindings.h"
#include "transcript/writer.h"

namespace parakeet {

void bind_transcript(py::module_& module) {
  py::classh<Segmenter>(module, "Segmenter")
      .def(py::init([](const std::optional<Policy>& policy) { return Segmenter(policy.value_or(Policy()).segments); }),
           py::arg("policy") = py::none())
      .def("add", &Segmenter::add, py::arg("words"), py::arg("done"))
      .def("finish", &Segmenter::finish);

  py::classh<Writer>(module, "Writer")
      .def(py::init([](const std::string& format, const std::optional<Policy>& policy) {
             return Writer(format, policy.value_or(Policy()).segments, policy.value_or(Policy()).cues);
           }),
           py::arg("format"), py::arg("policy") = py::none())
      .def("add", &Writer::add, py::arg("text"), py::arg("words"), py::arg("done"))
      .def("add_segments", &Writer::add_segments, py::arg("segments"))
      .def("finish", &Writer::finish);

  py::classh<TextJoiner>(module, "TextJoiner").def(py::init()).def("add", &TextJoiner::add, py::arg("piece"));
  module.def("separator", separator, py::arg("left"), py::arg("right"));
  module.def("fold", [](const std::u32string& text) { return fold(text); }, py::arg("text"));
}

}  // namespace parakeet
