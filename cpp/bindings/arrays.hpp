// What every binder needs. A binder converts and checks its arguments, then releases the GIL:
// no call from Python may make a kernel read or write outside an array.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <cstdint>
#include <initializer_list>
#include <string>

#include "runtime/dispatch.hpp"

namespace pbo {

namespace py = pybind11;

// An argument that is only read. Other types and layouts are copied.
template <class T>
using Input = py::array_t<T, py::array::c_style | py::array::forcecast |
                                 py::detail::npy_api::NPY_ARRAY_ALIGNED_>;
using Doubles = Input<double>;
using Integers = Input<std::int64_t>;

// A result, or an argument changed in place. Bind the latter with py::arg(...).noconvert();
// mutable_data() refuses a read-only array.
using Output = py::array_t<double, py::array::c_style>;

constexpr Index kAnySize = -1;

inline void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

inline void require_shape(const py::array& array, const char* name,
                          std::initializer_list<Index> shape) {
  bool matches = array.ndim() == Index(shape.size());
  Index axis = 0;
  for (Index size : shape) {
    matches = matches && (size == kAnySize || size == array.shape(axis));
    ++axis;
  }
  if (matches) return;
  std::string wanted;
  for (Index size : shape) {
    wanted += (wanted.empty() ? "" : ", ") + (size == kAnySize ? "any" : std::to_string(size));
  }
  throw py::value_error(std::string(name) + " has shape " +
                        std::string(py::str(array.attr("shape"))) + ", not (" + wanted + ")");
}

template <class Kernel, class... Arguments>
auto without_gil(Kernel kernel, const Arguments&... arguments) {
  const py::gil_scoped_release release;
  return kernel(arguments...);
}

void bind_runtime(py::module_ module);
void bind_checks(py::module_ module);
void bind_network(py::module_ module);
void bind_forest(py::module_ module);
void bind_gram(py::module_ module);
void bind_process(py::module_ module);
void bind_series(py::module_ module);
void bind_cma(py::module_ module);
void bind_descent(py::module_ module);
void bind_operators(py::module_ module);

}  // namespace pbo
