#include "kernels/checks.hpp"

#include "bindings/arrays.hpp"

namespace pbo {

void bind_checks(py::module_ module) {
  module.def("all_finite", [](const Doubles& values) {
    return without_gil(PBO_DISPATCH(all_finite), values.data(), values.size());
  });
}

}  // namespace pbo
