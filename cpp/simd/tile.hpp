// The two register tiles that all matrix products here are made of.
#pragma once

#include <algorithm>
#include <type_traits>

#include "simd/vector.hpp"

namespace pbo {
inline namespace PBO_ISA {

// A tile is kTileRows strips: as many sums as the registers hold, with room for the operands.
using Strip = Wide<3>;
constexpr Index kStrip = Strip::size;
constexpr int kTileRows = kLanes == 2 ? 3 : int(kLanes);

// Calls body with min(count, Most) as a compile-time constant, so that its loops unroll.
template <int Most, class Body>
PBO_INLINE void with_count(Index count, const Body& body) {
  if constexpr (Most > 1) {
    if (count < Most) return with_count<Most - 1>(count, body);
  }
  body(std::integral_constant<int, Most>{});
}

// The first `count` values, then zeros.
PBO_INLINE Strip load_partly(const double* from, Index count) {
  if (count >= kStrip) return Strip::load(from);
  double padded[kStrip] = {};
  std::copy_n(from, count, padded);
  return Strip::load(padded);
}

PBO_INLINE void store_partly(const Strip& strip, double* to, Index count) {
  if (count >= kStrip) return strip.store(to);
  double padded[kStrip];
  strip.store(padded);
  std::copy_n(padded, count, to);
}

PBO_INLINE void multiply_pointwise(const double* a, const double* b, double* out, Index length) {
  for (Index i = 0; i < length; i += kStrip)
    (Strip::load(a + i) * Strip::load(b + i)).store(out + i);
}

inline double dot(const double* a, const double* b, Index count) {
  Strip sum(0.0);
  for (Index i = 0; i < count; i += kStrip)
    sum = fma(load_partly(a + i, count - i), load_partly(b + i, count - i), sum);
  return xsimd::reduce_add(sum.fold());
}

// out += a * b
PBO_INLINE void add_pointwise(const double* a, const double* b, double* out, Index length) {
  for (Index i = 0; i < length; i += kStrip)
    fma(Strip::load(a + i), Strip::load(b + i), Strip::load(out + i)).store(out + i);
}

template <int Rows, class Row = Strip>
struct Tile {
  Row row[Rows];

  PBO_INLINE Tile() { PBO_UNROLL for (int r = 0; r < Rows; ++r) row[r] = Row(0.0); }
  PBO_INLINE Tile(const double* from, Index stride) {
    PBO_UNROLL for (int r = 0; r < Rows; ++r) row[r] = Row::load(from + r * stride);
  }
  PBO_INLINE void store(double* to, Index stride) const {
    PBO_UNROLL for (int r = 0; r < Rows; ++r) row[r].store(to + r * stride);
  }

  // row[r] += Sign * (the sum over k < count of a[k * a_step + r * a_row] * strip at b[k * b_step])
  template <int Sign = 1>
  PBO_INLINE void add_products(const double* a, Index a_step, Index a_row, const double* b,
                               Index b_step, Index count) {
    for (Index k = 0; k < count; ++k) {
      const Row strip = Row::load(b + k * b_step);
      PBO_UNROLL for (int r = 0; r < Rows; ++r) {
        const Row factor(in_register(Vec(a[k * a_step + r * a_row])));
        row[r] = Sign > 0 ? fma(factor, strip, row[r]) : fnma(factor, strip, row[r]);
      }
    }
  }
};

template <int Left, int Right>
PBO_NOINLINE void add_dot_tile(const double* left, const double* right, Index length, double* out,
                               Index out_stride) {
  constexpr int kSums = int(round_up(Left * Right, kLanes));
  Vec sums[kSums];
  PBO_UNROLL for (int i = 0; i < kSums; ++i) sums[i] = Vec(0.0);
  for (Index k = 0; k < length; k += kLanes) {
    Vec held[Left];
    PBO_UNROLL for (int i = 0; i < Left; ++i) held[i] =
        in_register(Vec::load_unaligned(left + i * length + k));
    PBO_UNROLL for (int j = 0; j < Right; ++j) {
      const Vec other = in_register(Vec::load_unaligned(right + j * length + k));
      PBO_UNROLL for (int i = 0; i < Left; ++i) {
        sums[i * Right + j] = xsimd::fma(held[i], other, sums[i * Right + j]);
      }
    }
  }
  double totals[kSums];
  PBO_UNROLL for (int i = 0; i < kSums; i += kLanes) {
    Vec group[kLanes];
    PBO_UNROLL for (int lane = 0; lane < kLanes; ++lane) group[lane] = sums[i + lane];
    xsimd::haddp(group).store_unaligned(totals + i);
  }
  PBO_UNROLL for (int i = 0; i < Left; ++i) {
    double* to = out + i * out_stride;
    PBO_UNROLL for (int j = 0; j < Right; ++j) to[j] += totals[i * Right + j];
  }
}

// out[i * out_stride + j] += (line i of left) . (line j of right). Lines lie one after another,
// and their length is a multiple of the vector width.
inline void add_dots(const double* left, Index left_count, const double* right, Index right_count,
                     Index length, double* out, Index out_stride) {
  for (Index i = 0; i < left_count; i += 3) {
    for (Index j = 0; j < right_count; j += 4) {
      with_count<3>(left_count - i, [&](auto lefts) {
        with_count<4>(right_count - j, [&](auto rights) {
          add_dot_tile<decltype(lefts)::value, decltype(rights)::value>(
              left + i * length, right + j * length, length, out + i * out_stride + j, out_stride);
        });
      });
    }
  }
}

}  // namespace PBO_ISA
}  // namespace pbo
