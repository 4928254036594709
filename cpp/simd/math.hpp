// exp and tanh to about 1e-15, several times faster than a maths library's. Both write their
// argument as k ln 2 + r and use a Pade approximant: e^r = (even(r) + odd(r)) / (even(r) - odd(r)).
#pragma once

#include "simd/vector.hpp"

namespace pbo {
inline namespace PBO_ISA {

// Adding this rounds a double to an integer, which is then found in the sum's low bits.
constexpr double kRounder = 6755399441055744.0;
constexpr double kLog2e = 1.4426950408889634;

// e^x for x up to 700. Exactly 0 from -200 down, so that later products are not slow subnormals.
template <int N>
PBO_INLINE Wide<N> exp(const Wide<N>& x) {
  using W = Wide<N>;
  const W shifted = fma(x, W(kLog2e), W(kRounder + 1023));
  const W k = shifted - (kRounder + 1023);
  const W r = fnma(k, W(1.90821492927058770002e-10), fnma(k, W(6.93147180369123816490e-01), x));
  const W r2 = r * r;
  const W even = fma(fma(r2 + 840.0, r2, W(75600.0)), r2, W(665280.0));
  const W odd = fma(fma(r2, W(42.0), W(10080.0)), r2, W(332640.0)) * r;
  return if_at_most(x, W(-200.0), W(0.0), (even + odd) / (even - odd) * bits_to_exponent(shifted));
}

// One division serves both the approximant and (e^2x - 1) / (e^2x + 1). Near 0, where k = 0, the
// result is odd / even, so small arguments keep their relative accuracy.
template <int N>
PBO_INLINE Wide<N> tanh(const Wide<N>& argument) {
  using W = Wide<N>;
  const W x = max(min(argument, W(20.0)), W(-20.0));
  const W shifted = fma(x, W(2 * kLog2e), W(kRounder + 1022));
  const W r = fnma(shifted - (kRounder + 1022), W(0.34657359027997264), x);
  const W r2 = r * r;
  const W even = fma(fma(r2, W(15.0), W(420.0)), r2, W(945.0));
  const W odd = fma(r2 + 105.0, r2, W(945.0)) * r;
  const W half_power_less_half = bits_to_exponent(shifted) - 0.5;
  const W sum = even + odd;
  return fma(half_power_less_half, sum, odd) / fma(half_power_less_half, sum, even);
}

}  // namespace PBO_ISA
}  // namespace pbo
