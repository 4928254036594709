#include "kernels/gram.hpp"

#include <cmath>

#include "runtime/threads.hpp"
#include "simd/cholesky.hpp"
#include "simd/math.hpp"

namespace pbo::gram {
namespace {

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

// The features of one strip of support points.
struct Lines {
  const double* values;
  Index stride;
  PBO_INLINE Strip operator[](Index f) const { return Strip::load(values + f * stride); }
};

// Strips of the support, the last of them padded with zeros.
class Strips {
 public:
  explicit Strips(const Support& support) : support_(support), tail_(support.features * kStrip) {
    const Index first = support.count / kStrip * kStrip;
    for (Index f = 0; f < support.features; ++f) {
      load_partly(support.points + f * support.count + first, support.count - first)
          .store(tail_.data() + f * kStrip);
    }
  }
  Lines at(Index first) const {
    if (first + kStrip > support_.count) return {tail_.data(), kStrip};
    return {support_.points + first, support_.count};
  }

 private:
  const Support& support_;
  Buffer tail_;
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

double cost(const Support& support, Index rows) {
  const double each = 0.6 * double(support.terms.size()) + 0.06 * double(support.features);
  return each * double(rows) * double(support.count);
}

// Query rows per task: enough to reuse each strip, few enough to stay in the first-level cache.
constexpr Index kRowsPerTask = 32;

void fill_panel(const Support& support, const Lines& lines, Index p, const Cholesky& matrix) {
  const Index n = support.count, columns = n - p * kStrip, rows = std::min(n, Triangle::rows(p));
  double* panel = matrix.panel(p);
  if (columns < kStrip) std::fill_n(panel, Triangle::rows(p) * kStrip, 0.0);
  for (Index row = 0; row < rows; row += 2) {
    const Pair values = evaluate(support, TwoRows(support.points, 1, n, row, n), lines);
    store_partly(half(values, 0), panel + row * kStrip, columns);
    if (row + 1 < rows) store_partly(half(values, 1), panel + (row + 1) * kStrip, columns);
  }
}

// Adds two rows' share to the sums for each feature and then each term, one vector apiece.
PBO_INLINE void add_gradient(const Support& support, const TwoRows& rows, const Lines& lines,
                             const Pair& weight, double* sums) {
  const auto add = [&](Index slot, const Pair& values) {
    double* sum = sums + slot * kLanes;
    (Vec::load_aligned(sum) + values.fold()).store_aligned(sum);
  };
  Index slot = support.features;
  for (const Term& term : support.terms) {
    Pair slope;
    const Pair scaled = weight * term.amplitude;
    add(slot++, scaled * profile(term, argument(term, rows, lines), slope));
    const Pair pull = scaled * slope * 2.0;
    for (Index f = term.first; f < term.last; ++f) {
      const Pair line = join(lines[f], lines[f]), gap = line - rows[f];
      add(f, uses_distance(term.kind) ? gap * gap * pull : line * rows[f] * pull);
    }
  }
}

}  // namespace

template <>
void matrix<kIsa>(const Support& support, const double* points, Index rows, double* out) {
  const Strips strips(support);
  const Index n = support.count;
  parallel_for(ceil_div(rows, kRowsPerTask), cost(support, rows), [&](Index task) {
    const Index end = std::min(rows, (task + 1) * kRowsPerTask);
    for (Index row = task * kRowsPerTask; row < end; row += 2) {
      const TwoRows two(points, 1, rows, row, rows);
      for (Index first = 0; first < n; first += kStrip) {
        const Pair values = evaluate(support, two, strips.at(first));
        store_partly(half(values, 0), out + row * n + first, n - first);
        if (row + 1 < end) store_partly(half(values, 1), out + (row + 1) * n + first, n - first);
      }
    }
  });
}

template <>
void predict<kIsa>(const Support& support, const Query& query, const double* coefficients,
                   const double* intercepts, Index outputs, double* out) {
  const Strips strips(support);
  const Index n = support.count, features = support.features;
  parallel_for(ceil_div(query.rows, kRowsPerTask), cost(support, query.rows), [&](Index task) {
    const Index start = task * kRowsPerTask, rows = std::min(kRowsPerTask, query.rows - start);
    const Buffer points(rows * features), sums((rows + 1) * outputs * kLanes);
    std::fill_n(sums.data(), (rows + 1) * outputs * kLanes, 0.0);
    for (Index row = 0; row < rows; ++row) {
      const double* x = query.x + (start + row) * query.inputs;
      for (Index f = 0; f < features; ++f) {
        points.data()[row * features + f] = (x[query.columns[f]] - query.offset[f]) * query.gain[f];
      }
    }
    for (Index first = 0; first < n; first += kStrip) {
      const Lines lines = strips.at(first);
      for (Index row = 0; row < rows; row += 2) {
        const Pair values =
            evaluate(support, TwoRows(points.data(), features, 1, row, rows), lines);
        for (Index o = 0; o < outputs; ++o) {
          const Strip coefficient = load_partly(coefficients + o * n + first, n - first);
          PBO_UNROLL for (int which = 0; which < 2; ++which) {
            double* sum = sums.data() + ((row + which) * outputs + o) * kLanes;
            (Vec::load_aligned(sum) + (half(values, which) * coefficient).fold())
                .store_aligned(sum);
          }
        }
      }
    }
    for (Index i = 0; i < rows * outputs; ++i) {
      const double sum = xsimd::reduce_add(Vec::load_aligned(sums.data() + i * kLanes));
      out[start * outputs + i] = sum + intercepts[i % outputs];
    }
  });
}

template <>
double solve<kIsa>(const Support& support, const System& system) {
  const Strips strips(support);
  const Index n = support.count;
  Cholesky matrix(n);
  parallel_for(matrix.panels(), cost(support, n) / 2, [&](Index task) {
    const Index p = matrix.panels() - 1 - task;
    fill_panel(support, strips.at(p * kStrip), p, matrix);
  });
  for (Index i = 0; i < n; ++i) matrix.at(i, i) += system.noise[i];
  if (!matrix.factorize(matrix, 0)) return NAN;
  parallel_for(system.sides, 0.3 * double(system.sides * n * n), [&](Index side) {
    const Buffer vector(n + kStrip);
    std::copy_n(system.right_sides + side * n, n, vector.data());
    matrix.solve(vector.data());
    std::copy_n(vector.data(), n, system.solutions + side * n);
  });
  if (system.inverse) matrix.invert(system.inverse);
  return matrix.log_determinant();
}

template <>
void gradient<kIsa>(const Support& support, const double* inverse, const double* vectors,
                    Index vector_count, double* out) {
  const Strips strips(support);
  const Index n = support.count, slots = support.features + Index(support.terms.size());
  const Index bands = ceil_div(n, kStrip);
  std::vector<double> partial(bands * slots);
  parallel_for(bands, cost(support, n), [&](Index band) {
    const Buffer sums(slots * kLanes);
    std::fill_n(sums.data(), slots * kLanes, 0.0);
    const auto weight = [&](Index row, Index first) {
      if (row >= n) return Strip(0.0);
      Strip sum = 0.0 - load_partly(inverse + row * n + first, n - first);
      for (const double* v = vectors; v < vectors + vector_count * n; v += n) {
        sum = fma(load_partly(v + first, n - first), Strip(v[row]), sum);
      }
      // What lies right of the diagonal block stands for its mirror image too.
      return first == band * kStrip ? sum : sum + sum;
    };
    for (Index first = band * kStrip; first < n; first += kStrip) {
      for (Index row = band * kStrip; row < std::min(n, (band + 1) * kStrip); row += 2) {
        add_gradient(support, TwoRows(support.points, 1, n, row, n), strips.at(first),
                     join(weight(row, first), weight(row + 1, first)), sums.data());
      }
    }
    for (Index slot = 0; slot < slots; ++slot) {
      partial[band * slots + slot] =
          xsimd::reduce_add(Vec::load_aligned(sums.data() + slot * kLanes));
    }
  });
  std::fill_n(out, slots, 0.0);
  for (Index i = 0; i < bands * slots; ++i) out[i % slots] += partial[i];
}

}  // namespace pbo::gram
