#include "pipeline/transcriber.h"

#include "bindings/bindings.h"

namespace parakeet {
namespace {

py::array_t<float> as_array(Frames frames) {
  auto owned = std::make_unique<Frames>(std::move(frames));
  const py::capsule owner(owned.get(), [](void* held) { delete static_cast<Frames*>(held); });
  const Frames* kept = owned.release();
  return py::array_t<float>({kept->count(), kept->width()}, kept->row(0), owner);
}

py::list run(Transcriber& transcriber, Batch& batch) {
  std::vector<Passage> passages;
  {
    const py::gil_scoped_release release;
    passages = transcriber.run(batch);
  }
  py::list rows;
  for (const Passage& passage : passages) rows.append(as_tuple(passage, transcriber.sample_rate()));
  return rows;
}

py::array_t<float> embed(Transcriber& transcriber, const FloatArray& samples) {
  Frames frames;
  {
    const py::gil_scoped_release release;
    frames = transcriber.embed(as_clip(samples));
  }
  return as_array(std::move(frames));
}

py::dict stage_seconds(const Transcriber& transcriber) {
  py::dict seconds;
  for (size_t stage = 0; stage < kStageNames.size(); ++stage)
    seconds[kStageNames[stage]] = transcriber.stage_seconds()[stage];
  return seconds;
}

}  // namespace

py::tuple as_tuple(const Passage& passage, double rate) {
  const auto seconds = [=](int64_t samples) { return static_cast<double>(samples) / rate; };
  py::list words;
  py::list tokens;
  for (const Word& word : passage.words) {
    words.append(py::make_tuple(word.text, seconds(word.start()), seconds(word.end()), word.confidence()));
    for (const Token& token : word.tokens) {
      tokens.append(py::make_tuple(token.text, seconds(token.start), seconds(token.end), token.confidence, token.id));
    }
  }
  py::list alternatives;
  for (const auto& [text, score] : passage.alternatives) alternatives.append(py::make_tuple(text, score));
  return py::make_tuple(passage.text, words, tokens, seconds(passage.done), passage.ends_recording, passage.language,
                        alternatives);
}

void bind_transcriber(py::module_& module) {
  py::class_<WindowRules>(module, "WindowRules")
      .def(py::init())
      .def_readwrite("longest", &WindowRules::longest)
      .def_readwrite("shortest", &WindowRules::shortest)
      .def_readwrite("overlap", &WindowRules::overlap)
      .def_readwrite("soft_edges", &WindowRules::soft_edges)
      .def_readwrite("repair", &WindowRules::repair);

  py::class_<Batch>(module, "Batch").def_readonly("is_one_recording", &Batch::is_one_recording);

  py::class_<Transcriber>(module, "Transcriber")
      .def(py::init<Engine&, const Request&, bool, const WindowRules&>(), py::keep_alive<1, 2>())
      .def_property_readonly("unspellable",
                             [](const Transcriber& self) { return self.settings().search.hotwords.unspellable(); })
      .def_property_readonly("sample_rate", &Transcriber::sample_rate)
      .def("skip_passages", &Transcriber::skip_passages)
      .def("feed",
           [](Transcriber& self, const FloatArray& samples) {
             const py::gil_scoped_release release;
             self.feed(as_clip(samples));
           })
      .def("end_recording", &Transcriber::end_recording, py::call_guard<py::gil_scoped_release>())
      .def("abandon_recording", &Transcriber::abandon_recording, py::call_guard<py::gil_scoped_release>())
      .def("has_work", &Transcriber::has_work)
      .def("has_full_batch", &Transcriber::has_full_batch)
      .def("take_batch", &Transcriber::take_batch)
      .def("run", run)
      .def("embed", embed)
      .def("cancel", &Transcriber::cancel)
      .def("stage_seconds", stage_seconds);
}

}  // namespace parakeet
