// A kernel's values between some rows and its support points.
#pragma once

#include "kernels/gram.hpp"
#include "simd/math.hpp"
#include "simd/tile.hpp"

namespace pbo::gram {
inline namespace PBO_ISA {

// Two rows against one strip of support points: six independent chains of arithmetic.
using Pair = Wide<6>;

PBO_INLINE Pair join(const Strip& upper, const Strip& lower) {
  Pair out;
  PBO_UNROLL for (int i = 0; i < 3; ++i) out.part[i] = upper.part[i],
                                         out.part[i + 3] = lower.part[i];
  return out;
}

PBO_INLINE Strip half(const Pair& pair, int which) {
  Strip out;
  PBO_UNROLL for (int i = 0; i < 3; ++i) out.part[i] = pair.part[i + 3 * which];
  return out;
}

// The features of one strip of support points, copied together so that they stay in the cache.
class Lines {
 public:
  explicit Lines(const Support& support) : support_(support), values_(support.features * kStrip) {}

  // The last strip is padded with zeros.
  void load(Index first) {
    const Index count = support_.count;
    for (Index f = 0; f < support_.features; ++f)
      load_partly(support_.points + f * count + first, count - first)
          .store(values_.data() + f * kStrip);
  }
  PBO_INLINE Strip operator[](Index f) const { return Strip::load(values_.data() + f * kStrip); }

 private:
  const Support& support_;
  Buffer values_;
};

// The features of two rows, which may be the same row.
struct TwoRows {
  const double *upper, *lower;
  Index stride;
  TwoRows(const double* points, Index row_step, Index feature_step, Index row, Index rows)
      : upper(points + std::min(row, rows - 1) * row_step),
        lower(points + std::min(row + 1, rows - 1) * row_step),
        stride(feature_step) {}
  PBO_INLINE Pair operator[](Index f) const {
    return join(Strip(upper[f * stride]), Strip(lower[f * stride]));
  }
};

constexpr bool uses_distance(Kind kind) { return kind <= Kind::exponential; }

// The squared distance or the dot product, whichever the term is a function of.
PBO_INLINE Pair argument(const Term& term, const TwoRows& rows, const Lines& lines) {
  Pair sum(0.0);
  if (uses_distance(term.kind)) {
    for (Index f = term.first; f < term.last; ++f) {
      const Pair gap = join(lines[f], lines[f]) - rows[f];
      sum = fma(gap, gap, sum);
    }
  } else {
    for (Index f = term.first; f < term.last; ++f)
      sum = fma(join(lines[f], lines[f]), rows[f], sum);
  }
  return sum;
}

// The term's value at s, without its amplitude. A slope that is not used is optimised away.
PBO_INLINE Pair profile(const Term& term, const Pair& s, Pair& slope) {
  switch (term.kind) {
    case Kind::rbf: {
      const Pair value = exp(0.0 - s);
      slope = 0.0 - value;
      return value;
    }
    case Kind::matern: {
      const Pair r = sqrt(s * 3.0), decay = exp(0.0 - r);
      slope = decay * -1.5;
      return fma(r, decay, decay);
    }
    case Kind::exponential: {
      const Pair r = sqrt(s), value = exp(0.0 - r);
      slope = value * -0.5 / max(r, Pair(1e-100));
      return value;
    }
    case Kind::poly: {
      Pair power(1.0);
      for (Index i = 1; i < term.degree; ++i) power = fma(power, s, power);
      slope = power * double(term.degree);
      return fma(power, s, power);
    }
    default:
      slope = Pair(1.0);
      return s;
  }
}

PBO_INLINE Pair evaluate(const Support& support, const TwoRows& rows, const Lines& lines) {
  Pair sum(0.0), slope;
  for (const Term& term : support.terms) {
    sum = fma(profile(term, argument(term, rows, lines), slope), Pair(term.amplitude), sum);
  }
  return sum;
}

// Adds the products of two strips to one vector of sums.
PBO_INLINE void add_products(const Strip& a, const Strip& b, double* sums) {
  Vec sum = Vec::load_unaligned(sums);
  PBO_UNROLL for (int i = 0; i < 3; ++i) sum = xsimd::fma(a.part[i], b.part[i], sum);
  sum.store_unaligned(sums);
}

inline double cost(const Support& support, Index rows) {
  const double each = 0.6 * double(support.terms.size()) + 0.06 * double(support.features);
  return each * double(rows) * double(support.count);
}

}  // namespace PBO_ISA
}  // namespace pbo::gram
