#include "bindings/arrays.hpp"

namespace pbo {

void bind_gram(py::module_) {}

}  // namespace pbo
