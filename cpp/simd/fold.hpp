// Brings points from anywhere into a box, as pybiooptim/kernels/twins/descent.py describes.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/operators.hpp"
#include "simd/vector.hpp"

namespace pbo {
inline namespace PBO_ISA {

constexpr double kMargin = 0.005;

inline double fold_one(double x, double lower, double upper) {
  const double margin = kMargin * (upper - lower), start = lower - margin, end = upper + margin;
  if (x < start || x > end) x = start + std::abs(std::remainder(x - start, 2 * (end - start)));
  if (x < lower + margin)
    x = lower + (x - start) * ((x - start) / (4 * margin));
  else if (x > upper - margin)
    x = upper - (end - x) * ((end - x) / (4 * margin));
  return x > lower ? std::min(x, upper) : lower;
}

inline void fold(double* points, Index count, operators::Box box) {
  for (Index i = 0; i < count; ++i, points += box.size) {
    for (Index j = 0; j < box.size; ++j) {
      const double x = points[j], lower = box.lower[j], upper = box.upper[j];
      const double margin = kMargin * (upper - lower);
      if (!(x > lower + margin && x < upper - margin)) points[j] = fold_one(x, lower, upper);
    }
  }
}

}  // namespace PBO_ISA
}  // namespace pbo
