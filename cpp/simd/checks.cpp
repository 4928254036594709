#include "kernels/checks.hpp"

#include <algorithm>
#include <atomic>

#include "runtime/threads.hpp"
#include "simd/vector.hpp"

namespace pbo {

template <>
bool all_finite<kIsa>(const double* values, Index size) {
  constexpr Index kChunk = 1 << 15;
  using W = Wide<4>;
  std::atomic<bool> finite{true};
  parallel_for(ceil_div(size, kChunk), 0.2 * double(size), [&](Index chunk) {
    const Index end = std::min(size, (chunk + 1) * kChunk);
    Index i = chunk * kChunk;
    // Zero times a number is zero, but zero times infinity or NaN is NaN.
    W zeros(0.0);
    for (; i + W::size <= end; i += W::size) zeros = fma(W::load(values + i), W(0.0), zeros);
    double zero = xsimd::reduce_add(zeros.fold());
    for (; i < end; ++i) zero += values[i] * 0.0;
    if (zero != 0.0) finite = false;
  });
  return finite;
}

}  // namespace pbo
