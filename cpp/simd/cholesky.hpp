// Cholesky factorisation A = U'U, from a few dozen unknowns to tens of thousands.
//
// It is ours, not LAPACK's, because it runs inside per-network threads, gives the same bits on any
// number of threads, can be interrupted, and stores only one triangle.
#pragma once

#include "simd/tile.hpp"

namespace pbo {
inline namespace PBO_ISA {

// The upper triangle of a symmetric matrix, as panels of kStrip columns. A panel holds its rows
// down to the end of its diagonal block one after another, which is the order a tile reads them in.
// Whoever fills it writes every strip of rows() rows, with zeros beyond size().
class Triangle {
 public:
  explicit Triangle(Index size)
      : size_(size), panels_(ceil_div(size, kStrip)), values_(offset(panels_)) {}

  Index size() const { return size_; }
  Index panels() const { return panels_; }
  static Index doubles(Index size) { return offset(ceil_div(size, kStrip)); }
  double* panel(Index p) const { return values_.data() + offset(p); }
  static Index rows(Index p) { return (p + 1) * kStrip; }
  static Index position(Index row, Index column) {
    return offset(column / kStrip) + row * kStrip + column % kStrip;
  }
  double& at(Index row, Index column) const { return values_.data()[position(row, column)]; }

 private:
  static Index offset(Index p) { return kStrip * kStrip * (p * (p + 1) / 2); }

  Index size_, panels_;
  Buffer values_;
};

class Cholesky : public Triangle {
 public:
  explicit Cholesky(Index size) : Triangle(size), reciprocals_(panels() * kStrip) {}

  // Factorises A = matrix + shift * I; the matrix may be this object itself. False if A is not
  // positive definite to working precision.
  bool factorize(const Triangle& matrix, double shift);
  // Writes U's diagonal and the zeros below it, after which panel() can be multiplied by.
  void complete_panels();
  // Replaces `vector` by A^-1 vector. It has room for panels() * kStrip values.
  void solve(double* vector) const;
  double log_determinant() const;
  double inverse_trace() const;
  // Writes all size() * size() values of A^-1.
  void invert(double* out) const;

 private:
  const double* columns(Index first) const { return &at(0, first); }
  template <int Parts>
  bool factorize_diagonal(const Triangle& source, double shift, Index row, Index from);
  void solve_tile(const double* source, double* target, Index row, Index from) const;
  void update_panels(const Triangle& source, Index first, Index last, Index from, Index to);
  void invert_panel(Index p, double* target) const;

  Buffer reciprocals_;  // of U's diagonal
};

}  // namespace PBO_ISA
}  // namespace pbo
