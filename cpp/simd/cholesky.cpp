#include "simd/cholesky.hpp"

#include <cmath>

#include "runtime/threads.hpp"

namespace pbo {
inline namespace PBO_ISA {
namespace {

using Rows = Tile<kTileRows>;

// Rows eliminated at a time: two panels' worth of them stay in the first-level cache.
constexpr Index kBlock = 120;
// Panels updated together, so that the panels to their left are read once for all of them.
constexpr Index kGroup = 4;
constexpr double kNanosecondsPerProduct = 0.045;

// Forward substitution with the triangle of U at `corner`.
PBO_INLINE void substitute(Rows& tile, const double* corner, const double* reciprocals) {
  PBO_UNROLL for (int r = 0; r < kTileRows; ++r) {
    PBO_UNROLL for (int q = 0; q < r; ++q) {
      tile.row[r] = fnma(Strip(corner[q * kStrip + r]), tile.row[q], tile.row[r]);
    }
    tile.row[r] = tile.row[r] * reciprocals[r];
  }
}

// Factorises one tile's own triangle. The square roots are kept off the chain of pivots.
PBO_INLINE bool factorize_corner(double* corner, double* reciprocals) {
  double a[kTileRows][kTileRows];
  PBO_UNROLL for (int r = 0; r < kTileRows; ++r) {
    PBO_UNROLL for (int c = r; c < kTileRows; ++c) a[r][c] = corner[r * kStrip + c];
  }
  bool positive = true;
  PBO_UNROLL for (int r = 0; r < kTileRows; ++r) {
    positive &= a[r][r] > 0 && a[r][r] < HUGE_VAL;
    const double inverse = 1 / a[r][r];
    reciprocals[r] = std::sqrt(a[r][r]) * inverse;
    PBO_UNROLL for (int q = r + 1; q < kTileRows; ++q) {
      PBO_UNROLL for (int c = q; c < kTileRows; ++c) a[q][c] -= a[r][q] * a[r][c] * inverse;
      corner[r * kStrip + q] = a[r][q] * reciprocals[r];
    }
  }
  return positive;
}

}  // namespace

bool Cholesky::factorize_diagonal(Index row, Index from) {
  double* own = panel(row / kStrip);
  Rows tile(own + row * kStrip, kStrip);
  tile.add_products<-1>(columns(row) + from * kStrip, kStrip, 1, own + from * kStrip, kStrip,
                        row - from);
  tile.store(own + row * kStrip, kStrip);
  if (!factorize_corner(&at(row, row), reciprocals_.data() + row)) return false;
  substitute(tile, &at(row, row), reciprocals_.data() + row);
  tile.store(own + row * kStrip, kStrip);
  return true;
}

// One tile of the solution of U' X = target, whose rows above `from` are already accounted for.
void Cholesky::solve_tile(double* target, Index row, Index from) const {
  const double* left = columns(row);
  Rows tile(target + row * kStrip, kStrip);
  tile.add_products<-1>(left + from * kStrip, kStrip, 1, target + from * kStrip, kStrip,
                        row - from);
  substitute(tile, left + row * kStrip, reciprocals_.data() + row);
  tile.store(target + row * kStrip, kStrip);
}

// Takes the finished rows [from, to) out of what lies below them in panels [first, last).
void Cholesky::update_panels(Index first, Index last, Index from, Index to) {
  for (Index q = to / kStrip; q < last; ++q) {
    for (Index p = std::max(first, q); p < last; ++p) {
      double* own = panel(p);
      for (Index r = 0; r < kStrip; r += kTileRows) {
        double* place = own + (q * kStrip + r) * kStrip;
        Rows tile;
        tile.add_products(panel(q) + from * kStrip + r, kStrip, 1, own + from * kStrip, kStrip,
                          to - from);
        PBO_UNROLL for (int i = 0; i < kTileRows; ++i) {
          (Strip::load(place + i * kStrip) - tile.row[i]).store(place + i * kStrip);
        }
      }
    }
  }
}

bool Cholesky::factorize() {
  const Index end = round_up(size(), kTileRows);
  for (Index i = size(); i < end; ++i) at(i, i) = 1;
  for (Index from = 0; from < end; from += kBlock) {
    const Index to = std::min(end, from + kBlock), beyond = ceil_div(to, kStrip);
    for (Index row = from; row < to; row += kTileRows) {
      if (!factorize_diagonal(row, from)) return false;
      for (Index p = row / kStrip + 1; p < beyond; ++p) solve_tile(panel(p), row, from);
    }
    const Index rest = panels() - beyond;
    if (rest == 0) continue;
    const double width = double(rest * kStrip), cost = kNanosecondsPerProduct * width * kBlock / 2;
    parallel_for(rest, cost * kBlock, [&](Index p) {
      for (Index row = from; row < to; row += kTileRows) solve_tile(panel(beyond + p), row, from);
    });
    parallel_for(ceil_div(rest, kGroup), cost * width, [&](Index group) {
      const Index last = panels() - group * kGroup;  // the tallest panels first
      update_panels(std::max(beyond, last - kGroup), last, from, to);
    });
  }
  return true;
}

void Cholesky::solve(double* vector) const {
  const double* reciprocals = reciprocals_.data();
  std::fill(vector + size(), vector + panels() * kStrip, 0.0);
  for (Index p = 0; p < panels(); ++p) {
    const Index first = p * kStrip, count = std::min(kStrip, size() - first);
    const double* block = panel(p) + first * kStrip;
    double* part = vector + first;
    Tile<1> tile(part, 0);
    tile.add_products<-1>(vector, 1, 0, panel(p), kStrip, first);
    tile.store(part, 0);
    PBO_UNROLL for (Index c = 0; c < kStrip; ++c) {
      double value = part[c];
      PBO_UNROLL for (Index r = 0; r < c; ++r) value -= block[r * kStrip + c] * part[r];
      part[c] = c < count ? value * reciprocals[first + c] : 0;
    }
  }
  for (Index p = panels() - 1; p >= 0; --p) {
    const Index first = p * kStrip, count = std::min(kStrip, size() - first);
    const double* own = panel(p);
    double* part = vector + first;
    PBO_UNROLL for (Index r = kStrip - 1; r >= 0; --r) {
      double value = part[r];
      PBO_UNROLL for (Index c = kStrip - 1; c > r; --c) {
        value -= own[(first + r) * kStrip + c] * part[c];
      }
      part[r] = r < count ? value * reciprocals[first + r] : 0;
    }
    const Strip known = Strip::load(part);
    for (Index row = 0; row < first; row += kLanes) {
      Vec sums[kLanes];
      PBO_UNROLL for (Index r = 0; r < kLanes; ++r) {
        sums[r] = (Strip::load(own + (row + r) * kStrip) * known).fold();
      }
      (Vec::load_unaligned(vector + row) - xsimd::haddp(sums)).store_unaligned(vector + row);
    }
  }
}

double Cholesky::log_determinant() const {
  double sum = 0;
  for (Index i = 0; i < size(); ++i) sum -= 2 * std::log(reciprocals_.data()[i]);
  return sum;
}

// Panel p of the lower triangle U'^-1. Only the target's rows from the panel's first on are used.
void Cholesky::invert_panel(Index p, double* target) const {
  const Index first = p * kStrip;
  std::fill(target + first * kStrip, target + panels() * kStrip * kStrip, 0.0);
  for (Index i = first; i < std::min(size(), first + kStrip); ++i) {
    target[i * kStrip + i - first] = 1;
  }
  for (Index row = first; row < size(); row += kTileRows) solve_tile(target, row, first);
}

double Cholesky::inverse_trace() const {
  const Buffer target(panels() * kStrip * kStrip);
  Strip sum(0.0);
  for (Index p = 0; p < panels(); ++p) {
    invert_panel(p, target.data());
    for (Index row = p * kStrip; row < size(); ++row) {
      const Strip strip = Strip::load(target.data() + row * kStrip);
      sum = fma(strip, strip, sum);
    }
  }
  return xsimd::reduce_add(sum.fold());
}

void Cholesky::invert(double* out) const {
  const Index n = size();
  const Buffer lower(doubles(n));
  // Where row 0 of a panel would be if the zeros above its diagonal block were stored.
  const auto origin = [&](Index p) {
    return lower.data() + kStrip * kStrip * (p * panels() - p * (p + 1) / 2);
  };
  const double cost = kNanosecondsPerProduct * double(n) * double(n) * double(n) / 6;
  parallel_for(panels(), cost, [&](Index p) { invert_panel(p, origin(p)); });
  parallel_for(panels(), cost, [&](Index p) {
    const Index first = p * kStrip, count = std::min(kStrip, n - first);
    for (Index row = 0; row < first + count; row += kTileRows) {
      Rows tile;
      tile.add_products(origin(row / kStrip) + first * kStrip + row % kStrip, kStrip, 1,
                        origin(p) + first * kStrip, kStrip, n - first);
      double values[kTileRows * kStrip];
      tile.store(values, kStrip);
      for (Index r = 0; r < std::min<Index>(kTileRows, n - row); ++r) {
        for (Index c = 0; c < count; ++c) {
          out[(row + r) * n + first + c] = out[(first + c) * n + row + r] = values[r * kStrip + c];
        }
      }
    }
  });
}

}  // namespace PBO_ISA
}  // namespace pbo
