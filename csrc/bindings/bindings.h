#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "pipeline/transcriber.h"

namespace parakeet {

namespace py = pybind11;

using FloatArray = py::array_t<float, py::array::c_style | py::array::forcecast>;
using ByteArray = py::array_t<uint8_t, py::array::c_style>;

inline Clip as_clip(const FloatArray& samples) { return {samples.data(), samples.size()}; }
// Plain tuples, in the order of the fields of Python's results.
py::tuple as_tuple(const Passage& passage, double rate);

void bind_channels(py::module_& module);
void bind_engine(py::module_& module);
void bind_hotword_list(py::module_& module);
void bind_stream(py::module_& module);
void bind_transcriber(py::module_& module);
void bind_weights(py::module_& module);

}  // namespace parakeet
