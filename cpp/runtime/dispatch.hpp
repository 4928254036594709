// Chooses an instruction set at run time.
//
// A kernel is declared as `template <Isa> void name(...)` in a header under cpp/kernels/, defined
// as `template <> void name<kIsa>(...)` in a file under cpp/simd/, which is compiled once per set,
// and called as `PBO_DISPATCH(name)(...)`.
#pragma once

#include <cstddef>

namespace pbo {

using Index = std::ptrdiff_t;

enum class Isa { baseline, avx2, avx512 };

Isa best_isa();
Isa active_isa();
void set_active_isa(Isa isa);

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

}  // namespace pbo

#ifdef PBO_X86
#define PBO_DISPATCH(kernel)                                         \
  (pbo::active_isa() == pbo::Isa::avx512 ? &kernel<pbo::Isa::avx512> \
   : pbo::active_isa() == pbo::Isa::avx2 ? &kernel<pbo::Isa::avx2>   \
                                         : &kernel<pbo::Isa::baseline>)
#else
#define PBO_DISPATCH(kernel) (&kernel<pbo::Isa::baseline>)
#endif
