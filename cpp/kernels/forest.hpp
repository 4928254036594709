// Regression trees. pybiooptim/kernels/twins/forest.py says what the function computes.
#pragma once

#include <cstdint>

#include "runtime/dispatch.hpp"

namespace pbo::forest {

struct Trees {
  const std::int32_t *roots, *feature, *children;
  const double *threshold, *value;
  Index count, nodes, depth;
};

// Throws std::invalid_argument on reaching a node or a feature that does not exist.
template <Isa>
void mean_leaf(const Trees& trees, const double* x, Index rows, Index inputs, double* out);

}  // namespace pbo::forest
