// The order of scores: by constraint violation, then by value.
#pragma once

#include "simd/vector.hpp"

namespace pbo {
inline namespace PBO_ISA {

// Without branches: the outcome is too random to predict.
PBO_INLINE bool better(const double* a, const double* b) {
  return (a[0] < b[0]) | ((a[0] == b[0]) & (a[1] < b[1]));
}

// The first of the best.
inline Index best_of(const double* scores, Index count) {
  Index best = 0;
  for (Index i = 1; i < count; ++i) {
    if (better(scores + 2 * i, scores + 2 * best)) best = i;
  }
  return best;
}

}  // namespace PBO_ISA
}  // namespace pbo
