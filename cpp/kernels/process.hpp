// A Gaussian process whose factor grows a row at a time. pybiooptim/kernels/twins/process.py says
// what each function computes.
#pragma once

#include "kernels/gram.hpp"

namespace pbo::process {

// A lower triangle, row after row, in a square that may have room for more rows.
struct Factor {
  const double* values;
  Index stride;
  const double* row(Index i) const { return values + i * stride; }
};

// A kernel plus a constant, which stands for an unknown mean.
struct Prior {
  gram::Support support;
  double bias;
};

// One line of `count` values per feature.
struct Points {
  const double* values;
  Index count;
};

// False if the matrix is not positive definite.
template <Isa>
bool extend(const Prior& prior, const double* noise, double* factor, Index stride, Index done);

template <Isa>
Index substitute(Factor factor, const double* y, const double* limits, Index count, Index start,
                 double* out);

template <Isa>
void infer(const Prior& prior, Factor factor, const double* whitened, Points points,
           const std::int64_t* known, double* means, double* explained);

template <Isa>
void coefficients(Factor factor, const double* whitened, Index size, const std::int64_t* counts,
                  Index lines, double* out);

template <Isa>
void means(const Prior& prior, const double* coefficients, Points points, const std::int64_t* line,
           double* out);

}  // namespace pbo::process
