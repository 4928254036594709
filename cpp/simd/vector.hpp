// Vector types for the instruction set that this file is being compiled for.
#pragma once

#include <cmath>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>
#include <xsimd/xsimd.hpp>

#include "runtime/dispatch.hpp"
#include "runtime/memory.hpp"

#ifdef _MSC_VER
#define PBO_INLINE __forceinline
#define PBO_NOINLINE __declspec(noinline)
#define PBO_UNROLL
#else
#define PBO_INLINE inline __attribute__((always_inline))
#define PBO_NOINLINE __attribute__((noinline))
#define PBO_UNROLL _Pragma("GCC unroll 16")
#endif

namespace pbo {
inline namespace PBO_ISA {

constexpr Isa kIsa = Isa::PBO_ISA;
using Vec = xsimd::batch<double>;
constexpr Index kLanes = Vec::size;

// Stops GCC from reloading or spilling an operand of a tile that needs every register.
PBO_INLINE Vec in_register(Vec value) {
#if defined(__GNUC__) && defined(__AVX2__)
  __asm__ volatile("" : "+v"(value.data));
#endif
  return value;
}

// c - a * b, in one instruction where there is one.
PBO_INLINE double fnma(double a, double b, double c) {
#ifdef FP_FAST_FMA
  return std::fma(-a, b, c);
#else
  return c - a * b;
#endif
}

// Turns kLanes vectors, as the rows of a square, into its columns.
PBO_INLINE void transpose_square(Vec* square) {
#ifdef __AVX512F__
  // xsimd goes through memory at this width. Three perfect shuffles do the same.
  const __m512i low = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11),
                high = _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15);
  PBO_UNROLL for (int round = 0; round < 3; ++round) {
    Vec mixed[8];
    PBO_UNROLL for (int i = 0; i < 8; ++i) mixed[i] =
        _mm512_permutex2var_pd(square[i / 2], i % 2 ? high : low, square[i / 2 + 4]);
    PBO_UNROLL for (int i = 0; i < 8; ++i) square[i] = mixed[i];
  }
#else
  xsimd::transpose(square, square + kLanes);
#endif
}

// N vectors handled as one. Each operation is issued N times in a row, which hides the latency of
// a long chain such as tanh; compilers do not interleave such chains by themselves.
template <int N>
struct Wide {
  static constexpr Index size = N * kLanes;
  Vec part[N];

  Wide() = default;
  PBO_INLINE Wide(Vec value) { PBO_UNROLL for (int i = 0; i < N; ++i) part[i] = value; }
  PBO_INLINE Wide(double value) : Wide(Vec(value)) {}

  static PBO_INLINE Wide load(const double* from) {
    Wide out;
    PBO_UNROLL for (int i = 0; i < N; ++i) out.part[i] = Vec::load_unaligned(from + i * kLanes);
    return out;
  }
  PBO_INLINE void store(double* to) const {
    PBO_UNROLL for (int i = 0; i < N; ++i) part[i].store_unaligned(to + i * kLanes);
  }
  // The N parts added together, lane by lane.
  PBO_INLINE Vec fold() const {
    Vec sum = part[0];
    PBO_UNROLL for (int i = 1; i < N; ++i) sum += part[i];
    return sum;
  }

#define PBO_LANEWISE(signature, expression)                          \
  friend PBO_INLINE Wide signature {                                 \
    Wide out;                                                        \
    PBO_UNROLL for (int i = 0; i < N; ++i) out.part[i] = expression; \
    return out;                                                      \
  }
  using In = const Wide&;
  PBO_LANEWISE(operator+(In a, In b), a.part[i] + b.part[i])
  PBO_LANEWISE(operator-(In a, In b), a.part[i] - b.part[i])
  PBO_LANEWISE(operator*(In a, In b), a.part[i] * b.part[i])
  PBO_LANEWISE(operator/(In a, In b), a.part[i] / b.part[i])
  PBO_LANEWISE(fma(In a, In b, In c), xsimd::fma(a.part[i], b.part[i], c.part[i]))
  // c - a * b
  PBO_LANEWISE(fnma(In a, In b, In c), xsimd::fnma(a.part[i], b.part[i], c.part[i]))
  // Both keep a NaN that is in `a`.
  PBO_LANEWISE(min(In a, In b), xsimd::min(a.part[i], b.part[i]))
  PBO_LANEWISE(max(In a, In b), xsimd::max(a.part[i], b.part[i]))
  PBO_LANEWISE(sqrt(In a), xsimd::sqrt(a.part[i]))
  // a <= b ? yes : no
  PBO_LANEWISE(if_at_most(In a, In b, In yes, In no),
               xsimd::select(a.part[i] <= b.part[i], yes.part[i], no.part[i]))
  // Moves the low bits of `a` into the exponent field.
  PBO_LANEWISE(bits_to_exponent(In a),
               xsimd::bitwise_cast<double>(xsimd::bitwise_cast<uint64_t>(a.part[i]) << 52))
#undef PBO_LANEWISE
};

// Uninitialised doubles on a cache-line boundary.
class Buffer {
 public:
  explicit Buffer(Index size) : data_(new double[size + 8]) { prefer_huge_pages(data(), size); }
  double* data() const {
    return reinterpret_cast<double*>((reinterpret_cast<uintptr_t>(data_.get()) + 63) / 64 * 64);
  }

 private:
  std::unique_ptr<double[]> data_;
};

}  // namespace PBO_ISA
}  // namespace pbo
