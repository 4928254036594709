// A new row of the factor and a new point's variance are the same forward substitution. Several are
// solved side by side, one in each lane. Every entry takes its products off one by one, in order,
// so its bits do not depend on which rows were added together.
#include "kernels/process.hpp"

#include "runtime/threads.hpp"
#include "simd/covariance.hpp"

namespace pbo::process {
namespace {

using gram::Lines;
using gram::Pair;
using gram::TwoRows;

constexpr double kNanosecondsPerProduct = 0.04;
// Strips of new rows that are solved at the same time. Only their own corner is left to one thread.
constexpr Index kStripsAtOnce = 4;
// Up to this many right sides are quicker one by one than in the lanes of a strip.
constexpr Index kFewSides = 3;

// Right sides in the lanes: entry k of side c is values[k * Row::size + c].
template <class Row>
struct Sides {
  static constexpr Index kWidth = Row::size;
  double* values;

  double* entry(Index k) const { return values + k * kWidth; }

  // Takes the solved entries [from, to) off the entries [first, last).
  void eliminate(Factor factor, Index first, Index last, Index from, Index to) const {
    by_tiles(first, last, [&](auto& tile, Index row) { take_off(tile, factor, row, from, to); });
  }

  // Solves the entries [first, last), off which those before `from` have been taken.
  void solve(Factor factor, Index first, Index last, Index from) const {
    by_tiles(first, last, [&](auto& tile, Index row) {
      take_off(tile, factor, row, from, row);
      PBO_UNROLL for (int r = 0; r < int(std::extent_v<decltype(tile.row)>); ++r) {
        const double* own = factor.row(row + r) + row;
        PBO_UNROLL for (int q = 0; q < r; ++q) tile.row[r] =
            fnma(Row(own[q]), tile.row[q], tile.row[r]);
        tile.row[r] = tile.row[r] * (1 / own[r]);
      }
    });
  }

 private:
  template <class AnyTile>
  PBO_INLINE void take_off(AnyTile& tile, Factor factor, Index row, Index from, Index to) const {
    tile.template add_products<-1>(factor.row(row) + from, 1, factor.stride, entry(from), kWidth,
                                   to - from);
  }

  template <class Body>
  PBO_INLINE void by_tiles(Index row, Index last, const Body& body) const {
    for (; row + kTileRows <= last; row += kTileRows) change<kTileRows>(row, body);
    for (; row < last; ++row) change<1>(row, body);
  }

  template <int Rows, class Body>
  PBO_NOINLINE void change(Index row, const Body& body) const {
    Tile<Rows, Row> tile(entry(row), kWidth);
    body(tile, row);
    tile.store(entry(row), kWidth);
  }
};

// The covariance of `count` points from `first` on with the first `size` support points. Point c
// and support point k go to out[k * width + c], and the other lanes get zeros.
void fill(const Prior& prior, Points points, Index first, Index count, Index size, Index width,
          double* out) {
  Lines lines(prior.support);
  for (Index start = 0; start < size; start += kStrip) {
    lines.load(start);
    const Index length = std::min(kStrip, size - start);
    double* block = out + start * width;
    if (count < width) std::fill_n(block, length * width, 0.0);
    for (Index c = 0; c < count; c += 2) {
      const TwoRows two(points.values, 1, points.count, first + c, points.count);
      double values[2 * kStrip];
      (evaluate(prior.support, two, lines) + prior.bias).store(values);
      for (Index k = 0; k < length; ++k) block[k * width + c] = values[k];
      for (Index k = 0; c + 1 < count && k < length; ++k)
        block[k * width + c + 1] = values[kStrip + k];
    }
  }
}

// One strip of the factor's new rows, [first, last).
template <class Row>
struct NewRows {
  Sides<Row> sides;
  double* factor;
  Index stride, first, last;

  void keep(Index from, Index to) const {
    for (Index row = std::max(first, from); row < last; ++row) {
      for (Index k = from; k < to; ++k) factor[row * stride + k] = sides.entry(k)[row - first];
    }
  }

  // The columns from `from` on, which meet the rows that were solved beside these.
  bool finish(const double* noise, Index from) const {
    sides.solve({factor, stride}, from, first, from);
    keep(from, first);
    sides.eliminate({factor, stride}, first, last, from, first);
    for (Index row = first; row < last; ++row) {
      sides.eliminate({factor, stride}, row, row + 1, first, row);
      const double pivot = sides.entry(row)[row - first] + noise[row];
      if (!(pivot > 0 && pivot < HUGE_VAL)) return false;
      (Row::load(sides.entry(row)) * (1 / std::sqrt(pivot))).store(sides.entry(row));
      keep(row, row + 1);
      factor[row * stride + row] = std::sqrt(pivot);
    }
    return true;
  }
};

template <class Row>
bool extend_with(const Prior& prior, const double* noise, double* factor, Index stride,
                 Index done) {
  constexpr Index kWidth = Row::size;
  const Index size = prior.support.count;
  const Buffer room(std::min(kStripsAtOnce, ceil_div(size - done, kWidth)) * kWidth * size);
  for (Index from = done; from < size; from += kStripsAtOnce * kWidth) {
    const Index count = std::min(kStripsAtOnce, ceil_div(size - from, kWidth));
    const auto strip = [&](Index s) {
      const Index first = from + s * kWidth;
      return NewRows<Row>{
          {room.data() + s * kWidth * size}, factor, stride, first, std::min(size, first + kWidth)};
    };
    const double each = kNanosecondsPerProduct * double(count * kWidth * from) / 2;
    parallel_for(count, each * double(from), [&](Index s) {
      const NewRows<Row> rows = strip(s);
      fill(prior, {prior.support.points, size}, rows.first, rows.last - rows.first, rows.last,
           kWidth, rows.sides.values);
      rows.sides.solve({factor, stride}, 0, from, 0);
      rows.keep(0, from);
    });
    // The first strip and the last have as much to do as the two between them.
    parallel_for(ceil_div(count, 2), each * double(count * kWidth), [&](Index s) {
      strip(s).sides.eliminate({factor, stride}, from, strip(s).last, 0, from);
      if (const Index other = count - 1 - s; other != s)
        strip(other).sides.eliminate({factor, stride}, from, strip(other).last, 0, from);
    });
    for (Index s = 0; s < count; ++s) {
      if (!strip(s).finish(noise, from)) return false;
    }
  }
  return true;
}

// One right side has to wait for the factor to come from memory, which is quicker for several rows
// at a time.
constexpr int kRowsRead = 8;

// Solves one right side from `start` on, and returns the first entry at which `stop` says so.
template <class Stop>
Index solve_forward(Factor factor, const double* side, Index start, Index size, double* solved,
                    const Stop& stop) {
  for (Index first = start - start % kRowsRead; first < size; first += kRowsRead) {
    const double* rows[kRowsRead];
    Vec sums[kRowsRead];
    PBO_UNROLL for (int r = 0; r < kRowsRead; ++r) rows[r] =
        factor.row(std::min(first + r, size - 1)),
                                                   sums[r] = Vec(0.0);
    for (Index k = 0; k < first; k += kLanes) {
      const Vec known = Vec::load_unaligned(solved + k);
      PBO_UNROLL for (int r = 0; r < kRowsRead; ++r) sums[r] =
          xsimd::fma(Vec::load_unaligned(rows[r] + k), known, sums[r]);
    }
    double totals[kRowsRead];
    PBO_UNROLL for (int r = 0; r < kRowsRead; r += kLanes) xsimd::haddp(sums + r).store_unaligned(
        totals + r);
    for (Index row = std::max(first, start); row < std::min(size, first + kRowsRead); ++row) {
      const double* own = factor.row(row);
      double rest = side[row] - totals[row - first];
      for (Index k = first; k < row; ++k) rest -= own[k] * solved[k];
      solved[row] = rest * (1 / own[row]);
      if (stop(row)) return row;
    }
  }
  return size;
}

// Solves the entries [row, row + Rows) of one right side with the transposed factor, and takes
// them off the entries before.
template <int Rows>
void solve_back(Factor factor, Index row, double* side) {
  Vec solved[Rows];
  for (int r = Rows - 1; r >= 0; --r) {
    const double* own = factor.row(row + r);
    const double value = side[row + r] /= own[row + r];
    for (Index k = row - row % kLanes; k < row + r; ++k) side[k] -= own[k] * value;
    solved[r] = Vec(value);
  }
  for (Index k = 0; k + kLanes <= row; k += kLanes) {
    Vec rest = Vec::load_unaligned(side + k);
    PBO_UNROLL for (int r = 0; r < Rows; ++r) rest =
        xsimd::fnma(Vec::load_unaligned(factor.row(row + r) + k), solved[r], rest);
    rest.store_unaligned(side + k);
  }
}

// The same for the entries [row, row + Rows) of a strip of sides.
template <int Rows>
PBO_NOINLINE void solve_back(Factor factor, Index row, Sides<Strip> sides) {
  Tile<Rows> tile(sides.entry(row), kStrip);
  PBO_UNROLL for (int r = Rows - 1; r >= 0; --r) {
    const double* own = factor.row(row + r) + row;
    tile.row[r] = tile.row[r] / own[r];
    PBO_UNROLL for (int q = 0; q < r; ++q) tile.row[q] =
        fnma(Strip(own[q]), tile.row[r], tile.row[q]);
  }
  tile.store(sides.entry(row), kStrip);
  for (Index k = 0; k < row; ++k) {
    Strip rest = Strip::load(sides.entry(k));
    PBO_UNROLL for (int r = Rows - 1; r >= 0; --r) {
      rest = fnma(Strip(in_register(Vec(factor.row(row + r)[k]))), tile.row[r], rest);
    }
    rest.store(sides.entry(k));
  }
}

template <int Rows, class AnySides>
void solve_back_all(Factor factor, Index size, AnySides sides) {
  while (size % Rows) solve_back<1>(factor, --size, sides);
  while (size) solve_back<Rows>(factor, size -= Rows, sides);
}

}  // namespace

template <>
bool extend<kIsa>(const Prior& prior, const double* noise, double* factor, Index stride,
                  Index done) {
  const bool few = prior.support.count - done <= kLanes;
  return (few ? extend_with<Wide<1>> : extend_with<Strip>)(prior, noise, factor, stride, done);
}

template <>
Index substitute<kIsa>(Factor factor, const double* y, const double* limits, Index count,
                       Index start, double* out) {
  return solve_forward(factor, y, start, count, out,
                       [&](Index row) { return std::abs(out[row]) > limits[row]; });
}

template <>
void infer<kIsa>(const Prior& prior, Factor factor, const double* whitened, Points points,
                 const std::int64_t* known, double* means, double* explained) {
  const Index width = points.count <= kFewSides ? 1 : kStrip, all = prior.support.count;
  const double solving = kNanosecondsPerProduct * double(points.count * all) * double(all) / 2;
  parallel_for(
      ceil_div(points.count, width), solving + cost(prior.support, points.count), [&](Index task) {
        const Index first = task * width, count = std::min(width, points.count - first);
        const Index size = *std::max_element(known + first, known + first + count);
        const Buffer room(size * width);
        double* solved = room.data();
        fill(prior, points, first, count, size, width, solved);
        if (width == 1) {
          solve_forward(factor, solved, 0, size, solved, [](Index) { return false; });
          means[first] = dot(solved, whitened, size);
          explained[first] = dot(solved, solved, size);
          return;
        }
        Sides<Strip>{solved}.solve(factor, 0, size, 0);
        double limits[kStrip] = {};
        std::copy_n(known + first, count, limits);
        Strip mean(0.0), squares(0.0);
        for (Index k = 0; k < size; ++k) {
          const Strip entry =
              if_at_most(Strip::load(limits), double(k), 0.0, Strip::load(solved + k * kStrip));
          mean = fma(entry, whitened[k], mean);
          squares = fma(entry, entry, squares);
        }
        store_partly(mean, means + first, count);
        store_partly(squares, explained + first, count);
      });
}

template <>
void coefficients<kIsa>(Factor factor, const double* whitened, Index size,
                        const std::int64_t* counts, Index lines, double* out) {
  const Index width = lines <= kFewSides ? 1 : kStrip;
  const double cost = kNanosecondsPerProduct * double(lines * size) * double(size) / 2;
  parallel_for(ceil_div(lines, width), cost, [&](Index task) {
    const Index first = task * width, count = std::min(width, lines - first);
    const Index used = *std::max_element(counts + first, counts + first + count);
    double* own = out + first * size;
    std::fill_n(own, count * size, 0.0);
    if (width == 1) {
      std::copy_n(whitened, used, own);
      return solve_back_all<kRowsRead>(factor, used, own);
    }
    const Buffer room(used * kStrip);
    const Sides<Strip> sides{room.data()};
    double limits[kStrip] = {};
    std::copy_n(counts + first, count, limits);
    for (Index k = 0; k < used; ++k)
      if_at_most(Strip::load(limits), double(k), 0.0, whitened[k]).store(sides.entry(k));
    solve_back_all<kTileRows>(factor, used, sides);
    for (Index c = 0; c < count; ++c) {
      for (Index k = 0; k < used; ++k) own[c * size + k] = sides.entry(k)[c];
    }
  });
}

template <>
void means<kIsa>(const Prior& prior, const double* coefficients, Points points,
                 const std::int64_t* line, double* out) {
  constexpr Index kRowsPerTask = 32;
  const Index size = prior.support.count, rows = points.count;
  parallel_for(ceil_div(rows, kRowsPerTask), cost(prior.support, rows), [&](Index task) {
    const Index first = task * kRowsPerTask, count = std::min(kRowsPerTask, rows - first);
    double sums[kRowsPerTask][kLanes] = {};
    Lines lines(prior.support);
    for (Index start = 0; start < size; start += kStrip) {
      lines.load(start);
      for (Index r = 0; r < count; r += 2) {
        const TwoRows two(points.values, 1, rows, first + r, rows);
        const Pair values = evaluate(prior.support, two, lines) + prior.bias;
        PBO_UNROLL for (int which = 0; which < 2; ++which) {
          const double* own = coefficients + line[std::min(first + r + which, rows - 1)] * size;
          gram::add_products(gram::half(values, which), load_partly(own + start, size - start),
                             sums[r + which]);
        }
      }
    }
    for (Index r = 0; r < count; ++r)
      out[first + r] = xsimd::reduce_add(Vec::load_unaligned(sums[r]));
  });
}

}  // namespace pbo::process
