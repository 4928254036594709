#include "kernels/gram.hpp"

#include <cmath>

#include "runtime/threads.hpp"
#include "simd/cholesky.hpp"
#include "simd/covariance.hpp"

namespace pbo::gram {
namespace {

// Query rows per task: enough to reuse each strip, few enough to stay in the first-level cache.
constexpr Index kRowsPerTask = 32;

void fill_panel(const Support& support, Index p, const Cholesky& matrix) {
  Lines lines(support);
  lines.load(p * kStrip);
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
  const Index n = support.count;
  parallel_for(ceil_div(rows, kRowsPerTask), cost(support, rows), [&](Index task) {
    const Index end = std::min(rows, (task + 1) * kRowsPerTask);
    Lines lines(support);
    for (Index first = 0; first < n; first += kStrip) {
      lines.load(first);
      for (Index row = task * kRowsPerTask; row < end; row += 2) {
        const Pair values = evaluate(support, TwoRows(points, 1, rows, row, rows), lines);
        store_partly(half(values, 0), out + row * n + first, n - first);
        if (row + 1 < end) store_partly(half(values, 1), out + (row + 1) * n + first, n - first);
      }
    }
  });
}

template <>
void predict<kIsa>(const Support& support, const Query& query, const double* coefficients,
                   const double* intercepts, Index outputs, double* out) {
  const Index n = support.count, features = support.features;
  parallel_for(ceil_div(query.rows, kRowsPerTask), cost(support, query.rows), [&](Index task) {
    const Index start = task * kRowsPerTask, rows = std::min(kRowsPerTask, query.rows - start);
    const Buffer points(rows * features), sums((rows + 1) * outputs * kLanes);
    const Buffer weights(outputs * kStrip);
    std::fill_n(sums.data(), (rows + 1) * outputs * kLanes, 0.0);
    for (Index row = 0; row < rows; ++row) {
      const double* x = query.x + (start + row) * query.inputs;
      // Zero times a number is zero, but zero times infinity or NaN is NaN.
      double flag = 0;
      for (Index i = 0; i < query.inputs; ++i) flag += 0 * x[i];
      for (Index o = 0; o < outputs; ++o) sums.data()[(row * outputs + o) * kLanes] = flag;
      for (Index f = 0; f < features; ++f) {
        points.data()[row * features + f] = (x[query.columns[f]] - query.offset[f]) * query.gain[f];
      }
    }
    Lines lines(support);
    for (Index first = 0; first < n; first += kStrip) {
      lines.load(first);
      for (Index o = 0; o < outputs; ++o)
        load_partly(coefficients + o * n + first, n - first).store(weights.data() + o * kStrip);
      for (Index row = 0; row < rows; row += 2) {
        const Pair values =
            evaluate(support, TwoRows(points.data(), features, 1, row, rows), lines);
        for (Index o = 0; o < outputs; ++o) {
          const Strip weight = Strip::load(weights.data() + o * kStrip);
          double* sums_of_row = sums.data() + (row * outputs + o) * kLanes;
          add_products(half(values, 0), weight, sums_of_row);
          add_products(half(values, 1), weight, sums_of_row + outputs * kLanes);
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
  const Index n = support.count;
  Cholesky matrix(n);
  parallel_for(matrix.panels(), cost(support, n) / 2,
               [&](Index task) { fill_panel(support, matrix.panels() - 1 - task, matrix); });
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
    Lines lines(support);
    for (Index first = band * kStrip; first < n; first += kStrip) {
      lines.load(first);
      for (Index row = band * kStrip; row < std::min(n, (band + 1) * kStrip); row += 2) {
        add_gradient(support, TwoRows(support.points, 1, n, row, n), lines,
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
