// Several small systems solved side by side, one in each vector lane.
//
// By itself a small Cholesky factorisation mostly waits on its chain of pivots, and wastes lanes at
// the diagonal. Here the lanes share the wait, and none of them affects another.
#pragma once

#include <array>

#include "simd/cholesky.hpp"

namespace pbo {
inline namespace PBO_ISA {

class LaneCholesky {
 public:
  struct System {
    const Triangle* matrix;
    double shift;    // added to the diagonal
    double* vector;  // the right-hand side, and then the solution
    bool solved;     // false if the shifted matrix is not positive definite
  };
  using Systems = std::array<System, kLanes>;

  explicit LaneCholesky(Index size);
  // Solves the first `count` of the systems.
  void solve(Systems& systems, Index count);

 private:
  // The lower triangle is kept as panels of kPanel rows, each one column after another.
  static constexpr Index kPanel = 4;
  Vec* panel(Index p) const {
    return reinterpret_cast<Vec*>(values_.data()) + kPanel * kPanel * (p * (p + 1) / 2);
  }
  Vec& at(Index row, Index column) const {
    return panel(row / kPanel)[column * kPanel + row % kPanel];
  }
  void load(const Systems& systems, Index count);
  void factorize();
  void substitute_back(Vec* solution) const;

  // The right-hand side is one more row, so the factorisation substitutes forwards on its way.
  Index size_, panels_;
  Buffer values_, reciprocals_, solution_;
};

}  // namespace PBO_ISA
}  // namespace pbo
