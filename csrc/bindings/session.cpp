#include <pybind11/native_enum.h>

#include "bindings/bindings.h"

namespace parakeet {
namespace {

// Only the main thread handles signals, so others wait without waking.
InterruptCheck ctrl_c() {
  const py::module_ threading = py::module_::import("threading");
  if (threading.attr("main_thread")().attr("ident").cast<unsigned long>() != PyThread_get_thread_ident()) return {};
  return [] {
    const py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  };
}

std::optional<Result> poll(Session& session, bool drain) {
  const InterruptCheck check_interrupt = ctrl_c();
  const py::gil_scoped_release release;
  return session.poll(drain ? Wait::kForAll : Wait::kForRoom, check_interrupt);
}

void push(Session& session, const FloatArray& samples, int rate) {
  const AudioBlock block = as_block(samples, rate);
  const InterruptCheck check_interrupt = ctrl_c();
  const py::gil_scoped_release release;
  session.push(block, check_interrupt);
}

py::array_t<float> poll_embedding(Session& session) {
  using Shared = std::shared_ptr<Frames>;
  auto owned = std::make_unique<Shared>(poll(session, true).value().embedding);
  const py::capsule owner(owned.get(), [](void* held) { delete static_cast<Shared*>(held); });
  const Shared& frames = *owned.release();
  if (!frames) throw py::value_error("this session gives no embeddings");
  return py::array_t<float>({frames->count(), frames->width()}, frames->row(0), owner);
}

std::map<std::string, double> stage_seconds(const Session& session) {
  std::map<std::string, double> seconds;
  const StageSeconds stages = session.stage_seconds();
  for (size_t stage = 0; stage < stages.size(); ++stage) seconds[kStageNames[stage]] = stages[stage];
  return seconds;
}

}  // namespace

void bind_session(py::module_& module) {
  py::native_enum<Mode>(module, "Mode", "enum.Enum")
      .value("WINDOWS", Mode::kWindows)
      .value("SINGLE_PASS", Mode::kSinglePass)
      .value("EMBEDDING", Mode::kEmbedding)
      .value("LIVE", Mode::kLive)
      .finalize();

  const py::call_guard<py::gil_scoped_release> without_gil;
  py::classh<Session>(module, "Session", py::release_gil_before_calling_cpp_dtor())
      .def(py::init([](const std::shared_ptr<Engine>& engine, Mode mode, const py::bytes& decoder,
                       const py::bytes& language, const std::shared_ptr<Hotwords>& hotwords, int beam_size,
                       std::optional<int> attention_context, std::optional<int> chunk_ms, bool use_worker,
                       bool expects_company, const std::optional<std::shared_ptr<Policy>>& policy) {
             const DecodeOptions decoding{decoder, language, hotwords, beam_size, attention_context};
             return std::make_unique<Session>(engine, SessionOptions{decoding, mode, chunk_ms, use_worker,
                                                                     expects_company, policy.value_or(nullptr)});
           }),
           py::arg("engine"), py::arg("mode"), py::kw_only(), py::arg("decoder"), py::arg("language"),
           py::arg("hotwords"), py::arg("beam_size"), py::arg("attention_context"), py::arg("chunk_ms"),
           py::arg("use_worker"), py::arg("expects_company"), py::arg("policy"))
      .def(
          "begin_recording",
          [](Session& self, std::optional<int> channel, int64_t results, double done, int64_t words,
             double last_word_end) { self.begin_recording(channel, {results, done, words, last_word_end}); },
          py::arg("channel"), py::kw_only(), py::arg("results"), py::arg("done"), py::arg("words"),
          py::arg("last_word_end"))
      .def("push", push, py::arg("samples"), py::arg("rate"))
      .def("end_recording", &Session::end_recording, without_gil)
      .def("abandon_recording", &Session::abandon_recording, without_gil)
      .def("finish", &Session::finish, without_gil)
      .def("poll", poll, py::kw_only(), py::arg("drain"))
      .def("poll_embedding", poll_embedding)
      .def("cancel", &Session::cancel)
      .def("stage_seconds", stage_seconds)
      .def_property_readonly("unspellable",
                             [](const Session& self) { return self.settings().search.hotwords.unspellable(); });
}

}  // namespace parakeet
