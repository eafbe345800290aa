#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace parakeet {

namespace py = pybind11;

using FloatArray = py::array_t<float, py::array::c_style | py::array::forcecast>;
using ByteArray = py::array_t<uint8_t, py::array::c_style>;

void bind_engine(py::module_& module);
void bind_transcriber(py::module_& module);
void bind_weights(py::module_& module);

}  // namespace parakeet
