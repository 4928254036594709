// Counter-based random numbers: a draw is a hash of a key, a stream and an index, so it does not
// depend on the draws before it. The hash is 32 bits wide so that loops over it are vectorised.
#pragma once

#include <cstdint>

#include "simd/vector.hpp"

namespace pbo {
inline namespace PBO_ISA {

class Stream {
 public:
  // SplitMix64 spreads neighbouring keys over unrelated streams.
  Stream(std::int64_t key, unsigned stream) {
    std::uint64_t z = (std::uint64_t(key) * 8 + stream) * 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    z ^= z >> 31;
    offset_ = std::uint32_t(z);
    mask_ = std::uint32_t(z >> 32);
  }

  // Strictly between 0 and 1.
  PBO_INLINE double uniform(Index index) const {
    std::uint32_t x = std::uint32_t(index) * 0x9E3779B9u + offset_;
    x = ((x ^ (x >> 16)) * 0x21F0AAADu) ^ mask_;
    x = (x ^ (x >> 15)) * 0x735A2D97u;
    return double(std::int32_t(x ^ (x >> 15))) * 0x1p-32 + (0.5 + 0x1p-33);
  }

  // A whole number from 0 to count - 1.
  PBO_INLINE Index below(Index count, Index index) const {
    return Index(uniform(index) * double(count));
  }

  void fill(Index first, Index count, double* __restrict out) const {
    // A 32-bit counter keeps the whole hash in 32-bit lanes.
    std::uint32_t index = std::uint32_t(first);
    for (Index i = 0; i < count; ++i) out[i] = uniform(index++);
  }

 private:
  std::uint32_t offset_, mask_;
};

// Two independent standard normals from two uniforms, by Box and Muller's method.
PBO_INLINE std::pair<Vec, Vec> normals(Vec first, Vec second) {
  const Vec radius = xsimd::sqrt(-2.0 * xsimd::log(first));
  const auto [sine, cosine] = xsimd::sincos(6.283185307179586 * second);
  return {radius * sine, radius * cosine};
}

}  // namespace PBO_ISA
}  // namespace pbo
