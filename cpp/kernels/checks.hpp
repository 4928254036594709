#pragma once

#include "runtime/dispatch.hpp"

namespace pbo {

template <Isa>
bool all_finite(const double* values, Index size);

}  // namespace pbo
