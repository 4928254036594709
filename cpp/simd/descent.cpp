#include "kernels/descent.hpp"

#include <numeric>

#include "simd/fold.hpp"

namespace pbo::descent {
namespace {

void add_multiple(double factor, const double* row, Index size, double* __restrict sum) {
  for (Index j = 0; j < size; ++j) sum[j] += factor * row[j];
}

}  // namespace

template <>
void probe<kIsa>(const double* origin, const double* lengths, Index length_count,
                 const double* directions, Index count, Box box, double* points) {
  double* __restrict point = points;
  for (Index k = 0; k < length_count; ++k) {
    for (Index i = 0; i < count; ++i, point += box.size) {
      const double* direction = directions + i * box.size;
      for (Index j = 0; j < box.size; ++j) point[j] = origin[j] + lengths[k] * direction[j];
    }
  }
  fold(points, length_count * count, box);
}

template <>
void turn<kIsa>(double* directions, Index count, Index size, double* slopes, const double* step,
                const double* earlier, double* move) {
  double curvature = 0;
  for (Index i = 0; i < count; ++i) curvature += step[i] * (slopes[i] - earlier[i]);
  const double length = std::inner_product(step, step + count, step, 0.0);
  if (curvature > 1e-8 * length && curvature < HUGE_VAL) {
    const double along = std::inner_product(step, step + count, slopes, 0.0);
    const double norm = std::sqrt(curvature) * std::sqrt(length);
    // `move` holds the last step for now.
    std::fill_n(move, size, 0.0);
    for (Index i = 0; i < count; ++i) add_multiple(step[i], directions + i * size, size, move);
    for (Index i = 0; i < count; ++i) {
      const double share = step[i] / norm - (slopes[i] - earlier[i]) / curvature;
      add_multiple(share, move, size, directions + i * size);
      slopes[i] += share * along;
    }
  }
  std::fill_n(move, size, 0.0);
  for (Index i = 0; i < count; ++i) add_multiple(-slopes[i], directions + i * size, size, move);
}

}  // namespace pbo::descent
