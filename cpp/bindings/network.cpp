#include "bindings/arrays.hpp"

namespace pbo {

void bind_network(py::module_) {}

}  // namespace pbo
