#include "bindings/bindings.h"
#include "model/languages.h"
#include "ops/weight_formats.h"

namespace parakeet {
namespace {

std::vector<int> chunk_sizes(const Engine& engine) {
  std::vector<int> sizes;
  for (const Band band : engine.model().stream_bands()) sizes.push_back(engine.model().chunk_ms(band));
  return sizes;
}

}  // namespace

void bind_engine(py::module_& module) {
  py::classh<Engine>(module, "Engine")
      .def(py::init([](const py::bytes& path, const std::string& device, int threads) {
             const std::string name = path;
             const py::gil_scoped_release release;
             return std::make_unique<Engine>(name, device, threads);
           }),
           py::arg("path"), py::arg("device"), py::arg("threads"))
      .def_property_readonly("device", &Engine::device_name)
      .def_property_readonly("warning", &Engine::warning)
      .def_property_readonly("threads", &Engine::threads)
      .def_property_readonly("decoders", [](const Engine& self) { return decoders_of(self.model()); })
      .def_property_readonly("languages", [](const Engine& self) { return languages_of(self.model()); })
      .def_property_readonly("characters", [](const Engine& self) { return self.model().characters; })
      .def_property_readonly("encoder", [](const Engine& self) { return self.model().encoder->name(); })
      .def_property_readonly("chunk_sizes", chunk_sizes)
      .def_property_readonly("kernels", [](const Engine& self) { return self.kernels().name; })
      .def_property_readonly("sample_rate", [](const Engine& self) { return self.model().front_end.sample_rate(); })
      .def_property_readonly("width", [](const Engine& self) { return self.model().encoder->width(); })
      .def_property_readonly("layers", [](const Engine& self) { return self.model().encoder->layer_count(); })
      .def_property_readonly("vocabulary_size", [](const Engine& self) { return self.model().vocabulary.size(); })
      .def_property_readonly("quant",
                             [](const Engine& self) { return format_info(self.model().encoder->format()).name; });

  py::classh<Hotwords>(module, "Hotwords")
      .def(py::init([](const std::vector<std::pair<std::string, float>>& weighted, const std::u32string& characters,
                       const std::optional<Policy>& policy) {
             std::vector<Phrase> phrases;
             phrases.reserve(weighted.size());
             for (const auto& [text, weight] : weighted) phrases.push_back({text, weight});
             return Hotwords(phrases, characters, policy ? policy->hotwords : HotwordPolicy());
           }),
           py::arg("phrases"), py::arg("characters"), py::arg("policy") = py::none());

  module.attr("WIDEST_BEAM") = kWidestBeam;
  module.attr("FORMAT_VERSION") = kFormatVersion;
  module.attr("MOST_THREADS") = kMostThreads;
  module.attr("MOST_DEFAULT_THREADS") = kMostDefaultThreads;
  module.def("usable_processors", usable_processors, py::arg("root") = "");
  module.def("limit_malloc_arenas", limit_malloc_arenas);
  module.def("check_gguf", [](const py::bytes& path) { const GgufFile file{std::string(path)}; });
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
