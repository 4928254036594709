#include "kernels/checks.hpp"

#include "bindings/arrays.hpp"

namespace pbo {

void bind_checks(py::module_ module) {
  module.def("all_finite", [](const Doubles& values) {
    const double* data = values.data();
    const Index size = values.size();
    const py::gil_scoped_release release;
    return PBO_DISPATCH(all_finite)(data, size);
  });
}

}  // namespace pbo
