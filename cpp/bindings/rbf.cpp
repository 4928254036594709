#include "bindings/arrays.hpp"

namespace pbo {

void bind_rbf(py::module_) {}

}  // namespace pbo
