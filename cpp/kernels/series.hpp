// Recurrences along sorted rows. pybiooptim/kernels/twins/series.py says what they compute.
#pragma once

#include <cstdint>

#include "runtime/dispatch.hpp"

namespace pbo::series {

struct Rows {
  const std::int64_t* batch;
  const double *time, *values;
  Index count, columns;
};

template <Isa>
void decaying_sums(const Rows& rows, double half_life, bool averaged, double* out);

}  // namespace pbo::series
