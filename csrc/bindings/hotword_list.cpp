#include "decode/hotword_list.h"

#include "bindings/bindings.h"

namespace parakeet {
namespace {

// pybind11's own conversion refuses a lone surrogate, which a flag or JSON may hold.
std::string encoded(const py::str& text) {
  PyObject* bytes = PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogatepass");
  if (bytes == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::bytes>(bytes);
}

}  // namespace

void bind_hotword_list(py::module_& module) {
  module.def("parse_hotword_list", [](const py::str& text) {
    const std::string bytes = encoded(text);
    const py::gil_scoped_release released;
    return parse_hotword_list<ExactPhrase>(bytes);
  });
  module.def("parse_hotword_file", [](const py::bytes& contents) { return parse_hotword_file<ExactPhrase>(contents); });
  module.def("checked_hotword",
             [](const py::str& text, double weight) { return checked_hotword(encoded(text), weight); });
  module.def("names_hotword_file", [](const py::str& flag_value) { return names_hotword_file(encoded(flag_value)); });
  module.def("unspellable_warning", unspellable_warning);
  module.def("tidied", [](const py::str& text) { return tidied(encoded(text)); });
  module.def("read_text", [](const py::object& file) {
    return py::bytes(read_text([&](size_t count) { return file.attr("read")(count).cast<std::string>(); }));
  });
  module.def("checked_line", [](const py::bytes& line, size_t number) { return checked_line(line, number); });
}

}  // namespace parakeet
