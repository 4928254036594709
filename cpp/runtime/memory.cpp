#include "runtime/memory.hpp"

#include <cstdint>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace pbo {

void prefer_huge_pages([[maybe_unused]] double* values, [[maybe_unused]] Index count) {
#ifdef MADV_HUGEPAGE
  constexpr std::uintptr_t kHugePage = 1 << 21;
  const auto first = (reinterpret_cast<std::uintptr_t>(values) + kHugePage - 1) / kHugePage;
  const auto last = reinterpret_cast<std::uintptr_t>(values + count) / kHugePage;
  if (last <= first) return;
  madvise(reinterpret_cast<void*>(first * kHugePage), (last - first) * kHugePage, MADV_HUGEPAGE);
#endif
}

}  // namespace pbo
