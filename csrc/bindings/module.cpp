#include "base/errors.h"
#include "bindings/bindings.h"

namespace parakeet {
namespace {

// A damaged file can put any bytes into a message.
void set_error(const char* kind, const std::string& message) {
  const py::object type = py::module_::import("parakeet_cpp.errors").attr(kind);
  py::set_error(type, py::bytes(message).attr("decode")("utf-8", "replace"));
}

void translate(std::exception_ptr failure) {
  try {
    std::rethrow_exception(std::move(failure));
  } catch (const ModelError& error) {
    set_error("ModelError", error.what());
  } catch (const AudioError& error) {
    set_error("AudioError", error.what());
  } catch (const OptionError& error) {
    set_error("OptionError", error.what());
  } catch (const TextError& error) {
    set_error("TextError", error.what());
  } catch (const Error& error) {
    set_error("ParakeetError", error.what());
  } catch (const std::bad_alloc&) {
    set_error("OutOfMemoryError", "out of memory");
  }
}

}  // namespace
}  // namespace parakeet

PYBIND11_MODULE(_native, module, pybind11::mod_gil_not_used()) {
  pybind11::register_local_exception_translator(parakeet::translate);
  parakeet::bind_policy(module);
  parakeet::bind_audio(module);
  parakeet::bind_engine(module);
  parakeet::bind_hotword_list(module);
  parakeet::bind_session(module);
  parakeet::bind_transcript(module);
  parakeet::bind_weights(module);
}
