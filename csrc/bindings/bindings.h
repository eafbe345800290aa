#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bindings/records.h"
#include "session/session.h"

namespace parakeet {

namespace py = pybind11;

using FloatArray = py::array_t<float, py::array::c_style | py::array::forcecast>;
using ByteArray = py::array_t<uint8_t, py::array::c_style>;

// Samples are [frame][channel].
AudioBlock as_block(const FloatArray& samples, int rate);

void bind_audio(py::module_& module);
void bind_engine(py::module_& module);
void bind_hotword_list(py::module_& module);
void bind_policy(py::module_& module);
void bind_session(py::module_& module);
void bind_transcript(py::module_& module);
void bind_weights(py::module_& module);

}  // namespace parakeet
