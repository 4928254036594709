// What the binders of the optimisers' kernels share.
#pragma once

#include <optional>

#include "bindings/arrays.hpp"
#include "kernels/operators.hpp"

namespace pbo::operators {

// Releases the GIL for long work only. Most of these kernels take microseconds, and winning the
// GIL back from a busy thread takes milliseconds.
struct ReleaseIfLong {
  explicit ReleaseIfLong(Index genes) {
    if (genes > 100'000) release.emplace();
  }
  std::optional<py::gil_scoped_release> release;
};

inline Box box_of(const Doubles& box) {
  require_shape(box, "box", {2, kAnySize});
  return {box.data(), box.data() + box.shape(1), box.shape(1)};
}

inline Index count_of(const py::array& points, Index variables) {
  require_shape(points, "points", {kAnySize, variables});
  return points.shape(0);
}

inline double* in_place(Output& array) {
  require(array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_, "an array is not aligned");
  return array.mutable_data();
}

// NumPy refuses a shape that is too large, but only after pybind11 has multiplied it out.
template <class T = double>
py::array_t<T> matrix(Index rows, Index columns) {
  require(rows >= 0 && columns >= 0 && columns < Index(1) << 40, "a count is out of range");
  return py::array_t<T>({rows, columns});
}

}  // namespace pbo::operators
