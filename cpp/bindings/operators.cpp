#include "bindings/arrays.hpp"

namespace pbo {

void bind_operators(py::module_) {}

}  // namespace pbo
