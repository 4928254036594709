#pragma once

#include "runtime/dispatch.hpp"

namespace pbo {

// Asks for huge pages under a large array, as NumPy does: first touches then cost far less.
void prefer_huge_pages(double* values, Index count);

}  // namespace pbo
