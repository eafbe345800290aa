#include "pipeline/engine.h"

#include "bindings/bindings.h"
#include "ops/weight_formats.h"

namespace parakeet {

void bind_engine(py::module_& module) {
  py::class_<Engine>(module, "Engine")
      .def(py::init<const std::string&, const std::string&, int>(), py::call_guard<py::gil_scoped_release>())
      .def_property_readonly("device", &Engine::device_name)
      .def_property_readonly("threads", &Engine::threads)
      .def_property_readonly("decoders", &Engine::head_names)
      .def_property_readonly("kernels", [](const Engine& self) { return self.kernels().name; })
      .def_property_readonly("sample_rate", [](const Engine& self) { return self.model().front_end.sample_rate(); })
      .def_property_readonly("width", [](const Engine& self) { return self.model().encoder.width(); })
      .def_property_readonly("layers", [](const Engine& self) { return self.model().encoder.layer_count(); })
      .def_property_readonly("vocabulary_size", [](const Engine& self) { return self.model().vocabulary.size(); })
      .def_property_readonly("quant",
                             [](const Engine& self) { return format_info(self.model().encoder.format()).name; });

  module.attr("FORMAT_VERSION") = kFormatVersion;
  module.attr("MOST_THREADS") = kMostThreads;
  module.def("usable_processors", usable_processors, py::arg("root") = "");
  module.def("check_gguf", [](const std::string& path) { const GgufFile file(path); });
  module.def("kernel_sets", [] {
    std::vector<std::string> names;
    for (const Kernels* kernels : supported_kernels()) names.emplace_back(kernels->name);
    return names;
  });
  module.def("selected_kernels", [] { return select_kernels().name; });
  module.def("gpus", [] {
    std::vector<std::pair<std::string, std::string>> gpus;
    for (const DeviceInfo& gpu : list_gpus()) gpus.emplace_back(gpu.name, gpu.description);
    return gpus;
  });
}

}  // namespace parakeet
