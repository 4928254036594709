// Kernel machines. pybiooptim/kernels/twins/gram.py says what each function computes.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/dispatch.hpp"

namespace pbo::gram {

enum class Kind { rbf, matern, exponential, linear, poly };

// One term of the kernel's sum, on the features [first, last).
struct Term {
  Kind kind;
  Index first, last, degree;
  double amplitude;
};

// A kernel and the points that it is centred on, one line of `count` values per feature.
struct Support {
  std::vector<Term> terms;
  const double* points;
  Index features, count;
};

// Rows of raw inputs. Feature f of a row is (row[columns[f]] - offset[f]) * gain[f].
struct Query {
  const double* x;
  Index rows, inputs;
  const std::int64_t* columns;
  const double *offset, *gain;
};

struct System {
  const double* noise;
  const double* right_sides;  // (sides, count)
  Index sides;
  double* solutions;
  double* inverse;  // may be null
};

template <Isa>
void matrix(const Support& support, const double* points, Index rows, double* out);

template <Isa>
void predict(const Support& support, const Query& query, const double* coefficients,
             const double* intercepts, Index outputs, double* out);

// Returns the log-determinant, or NaN if the matrix is not positive definite.
template <Isa>
double solve(const Support& support, const System& system);

template <Isa>
void gradient(const Support& support, const double* inverse, const double* vectors,
              Index vector_count, double* out);

}  // namespace pbo::gram
