// A step of BFGS. pybiooptim/kernels/twins/descent.py says what each kernel does.
#pragma once

#include "kernels/operators.hpp"

namespace pbo::descent {

using operators::Box;

template <Isa>
void probe(const double* origin, const double* lengths, Index length_count,
           const double* directions, Index count, Box box, double* points);
template <Isa>
void turn(double* directions, Index count, Index size, double* slopes, const double* step,
          const double* earlier, double* move);

}  // namespace pbo::descent
