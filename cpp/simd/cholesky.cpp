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
template <class Row>
PBO_INLINE void substitute(Tile<kTileRows, Row>& tile, const double* corner,
                           const double* reciprocals) {
  PBO_UNROLL for (int r = 0; r < kTileRows; ++r) {
    PBO_UNROLL for (int q = 0; q < r; ++q) {
      tile.row[r] = fnma(Row(corner[q * kStrip + r]), tile.row[q], tile.row[r]);
    }
    tile.row[r] = tile.row[r] * reciprocals[r];
  }
}

// Factorises one tile's own triangle, of which `count` rows are not padding. The square roots are
// kept off the chain of pivots.
PBO_INLINE bool factorize_corner(double* corner, Index count, double shift, double* reciprocals) {
  double a[kTileRows][kTileRows];
  PBO_UNROLL for (int r = 0; r < kTileRows; ++r) {
    PBO_UNROLL for (int c = r; c < kTileRows; ++c) a[r][c] = corner[r * kStrip + c];
    a[r][r] += r < count ? shift : 1;
  }
  bool positive = true;
  PBO_UNROLL for (int r = 0; r < kTileRows; ++r) {
    positive &= a[r][r] > 0 && a[r][r] < HUGE_VAL;
    const double inverse = 1 / a[r][r];
    reciprocals[r] = std::sqrt(a[r][r]) * inverse;
    PBO_UNROLL for (int q = r + 1; q < kTileRows; ++q) {
      PBO_UNROLL for (int c = q; c < kTileRows; ++c) a[q][c] =
          fnma(a[r][q] * a[r][c], inverse, a[q][c]);
      corner[r * kStrip + q] = a[r][q] * reciprocals[r];
    }
  }
  return positive;
}

}  // namespace

// Only the last `Parts` vectors of the tile's strips reach the diagonal or lie right of it.
template <int Parts>
PBO_INLINE bool Cholesky::factorize_diagonal(const Triangle& source, double shift, Index row,
                                             Index from) {
  constexpr Index kSkipped = kStrip - Parts * kLanes;
  double *own = panel(row / kStrip) + kSkipped, *corner = &at(row, row);
  const double* left = columns(row) + from * kStrip;
  Tile<kTileRows, Wide<Parts>> tile(source.panel(row / kStrip) + row * kStrip + kSkipped, kStrip);
  tile.template add_products<-1>(left, kStrip, 1, own + from * kStrip, kStrip, row - from);
  tile.store(own + row * kStrip, kStrip);
  if (!factorize_corner(corner, size() - row, shift, reciprocals_.data() + row)) return false;
  if (Parts * kLanes == kTileRows) return true;
  substitute(tile, corner, reciprocals_.data() + row);
  tile.store(own + row * kStrip, kStrip);
  return true;
}

// One tile of the solution X of U' X = source, whose rows above `from` are already accounted for.
PBO_INLINE void Cholesky::solve_tile(const double* source, double* target, Index row,
                                     Index from) const {
  const double* left = columns(row);
  Rows tile(source + row * kStrip, kStrip);
  tile.add_products<-1>(left + from * kStrip, kStrip, 1, target + from * kStrip, kStrip,
                        row - from);
  substitute(tile, left + row * kStrip, reciprocals_.data() + row);
  tile.store(target + row * kStrip, kStrip);
}

// Takes the finished rows [from, to) out of what lies below them in panels [first, last).
void Cholesky::update_panels(const Triangle& source, Index first, Index last, Index from,
                             Index to) {
  for (Index q = to / kStrip; q < last; ++q) {
    for (Index p = std::max(first, q); p < last; ++p) {
      double* own = panel(p);
      for (Index r = 0; r < kStrip; r += kTileRows) {
        const Index place = (q * kStrip + r) * kStrip;
        Rows tile;
        tile.add_products(panel(q) + from * kStrip + r, kStrip, 1, own + from * kStrip, kStrip,
                          to - from);
        PBO_UNROLL for (int i = 0; i < kTileRows; ++i) {
          (Strip::load(source.panel(p) + place + i * kStrip) - tile.row[i])
              .store(own + place + i * kStrip);
        }
      }
    }
  }
}

bool Cholesky::factorize(const Triangle& matrix, double shift) {
  const Index end = round_up(size(), kTileRows);
  for (Index from = 0; from < end; from += kBlock) {
    // The first block reads every entry once, which spares a copy.
    const Triangle& source = from == 0 ? matrix : *this;
    const Index to = std::min(end, from + kBlock), beyond = ceil_div(to, kStrip);
    for (Index row = from; row < to; row += kTileRows) {
      const Index skipped = row % kStrip / kLanes;
      const bool positive = skipped == 0   ? factorize_diagonal<3>(source, shift, row, from)
                            : skipped == 1 ? factorize_diagonal<2>(source, shift, row, from)
                                           : factorize_diagonal<1>(source, shift, row, from);
      if (!positive) return false;
      for (Index p = row / kStrip + 1; p < beyond; ++p)
        solve_tile(source.panel(p), panel(p), row, from);
    }
    const Index rest = panels() - beyond;
    if (rest == 0) continue;
    const double width = double(rest * kStrip), cost = kNanosecondsPerProduct * width * kBlock / 2;
    parallel_for(rest, cost * kBlock, [&](Index p) {
      for (Index row = from; row < to; row += kTileRows)
        solve_tile(source.panel(beyond + p), panel(beyond + p), row, from);
    });
    parallel_for(ceil_div(rest, kGroup), cost * width, [&](Index group) {
      const Index last = panels() - group * kGroup;  // the tallest panels first
      update_panels(source, std::max(beyond, last - kGroup), last, from, to);
    });
  }
  return true;
}

void Cholesky::complete_panels() {
  for (Index row = 0; row < size(); ++row) {
    std::fill_n(&at(row, row - row % kStrip), row % kStrip, 0.0);
    at(row, row) = 1 / reciprocals_.data()[row];
  }
}

void Cholesky::solve(double* vector) const {
  const double* reciprocals = reciprocals_.data();
  std::fill(vector + size(), vector + panels() * kStrip, 0.0);
  for (Index p = 0; p < panels(); ++p) {
    const Index first = p * kStrip, count = std::min(kStrip, size() - first);
    const double* block = panel(p) + first * kStrip;
    Tile<1> tile(vector + first, 0);
    tile.add_products<-1>(vector, 1, 0, panel(p), kStrip, first);
    double part[kStrip];  // a local array stays in registers along the chain
    tile.store(part, 0);
    PBO_UNROLL for (Index r = 0; r < kStrip; ++r) {
      if (r >= count) break;
      vector[first + r] = part[r] *= reciprocals[first + r];
      PBO_UNROLL for (Index c = r + 1; c < kStrip; ++c) part[c] =
          fnma(block[r * kStrip + c], part[r], part[c]);
    }
  }
  for (Index p = panels() - 1; p >= 0; --p) {
    const Index first = p * kStrip, count = std::min(kStrip, size() - first);
    const double *own = panel(p), *block = own + first * kStrip;
    double part[kStrip];
    PBO_UNROLL for (Index c = 0; c < kStrip; ++c) part[c] = vector[first + c];
    PBO_UNROLL for (Index c = kStrip - 1; c >= 0; --c) {
      if (c >= count) continue;
      vector[first + c] = part[c] *= reciprocals[first + c];
      PBO_UNROLL for (Index r = c - 1; r >= 0; --r) part[r] =
          fnma(block[r * kStrip + c], part[c], part[r]);
    }
    const Strip known = Strip::load(vector + first);
    for (Index row = first - kLanes; row >= 0; row -= kLanes) {  // the next panel's rows first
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
  for (Index row = first; row < size(); row += kTileRows) solve_tile(target, target, row, first);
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
      const Index height = std::min<Index>(kTileRows, n - row);
      for (Index r = 0; r < height; ++r)
        store_partly(Strip::load(values + r * kStrip), out + (row + r) * n + first, count);
      for (Index c = 0; c < count; ++c) {
        for (Index r = 0; r < height; ++r) out[(first + c) * n + row + r] = values[r * kStrip + c];
      }
    }
  });
}

}  // namespace PBO_ISA
}  // namespace pbo
