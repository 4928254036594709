#include "runtime/dispatch.hpp"

#include <atomic>
#include <xsimd/xsimd.hpp>

namespace pbo {

Isa best_isa() {
#ifdef PBO_X86
  const auto cpu = xsimd::available_architectures();
  if (!cpu.has(xsimd::fma3<xsimd::avx2>{})) return Isa::baseline;
  return cpu.has(xsimd::avx512dq{}) && cpu.has(xsimd::avx512cd{}) ? Isa::avx512 : Isa::avx2;
#else
  return Isa::baseline;
#endif
}

namespace {
std::atomic<Isa> active{best_isa()};
}

Isa active_isa() { return active.load(std::memory_order_relaxed); }
void set_active_isa(Isa isa) { active.store(isa, std::memory_order_relaxed); }

}  // namespace pbo
