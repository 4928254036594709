// One generation of CMA-ES. pybiooptim/kernels/twins/cma.py says what each kernel does.
#pragma once

#include "kernels/operators.hpp"

namespace pbo::cma {

using operators::Box;
using operators::Key;

// Every vector has one value per variable. Without `correlations` the variables are independent.
struct Distribution {
  double *mean, *deviations, *step_path, *shape_path, *least_deviations, *correlations;
};

// Standard normal draws, and the correlated steps made from them, with one row per point.
struct Draws {
  double *normals, *steps;
  Index count;
};

struct Rates {
  double parents, step_path, step_size, shape_path, rank_one, rank_mu;
};

template <Isa>
void sample(const Distribution& distribution, Draws draws, Box box, Key key, double* points);
template <Isa>
void adapt(const Distribution& distribution, Draws draws, const double* scores,
           const double* weights, const Rates& rates, Box box);

}  // namespace pbo::cma
