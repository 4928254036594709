#include "kernels/forest.hpp"

#include <algorithm>
#include <stdexcept>

#include "runtime/threads.hpp"
#include "simd/vector.hpp"

namespace pbo::forest {
namespace {

// Rows that go down a tree side by side, so that their waits for memory overlap.
constexpr Index kAbreast = 16;
// Rows per task: enough to pay for bringing each tree into the cache.
constexpr Index kRowsPerTask = 2048;

Index checked(std::int32_t index, Index size) {
  if (index < 0 || index >= size)
    throw std::invalid_argument("the trees point outside their arrays");
  return index;
}

void add_leaves(const Trees& trees, Index root, const double* x, Index rows, Index inputs,
                double* out) {
  Index nodes[kAbreast];
  std::fill_n(nodes, rows, root);
  Index moved = 1;
  for (Index level = 0; level < trees.depth && moved; ++level) {
    moved = 0;
    for (Index row = 0; row < rows; ++row) {
      const Index node = nodes[row];
      const bool right =
          x[row * inputs + checked(trees.feature[node], inputs)] > trees.threshold[node];
      nodes[row] = checked(trees.children[2 * node + right], trees.nodes);
      moved |= nodes[row] ^ node;
    }
  }
  for (Index row = 0; row < rows; ++row) out[row] += trees.value[nodes[row]];
}

}  // namespace

template <>
void mean_leaf<kIsa>(const Trees& trees, const double* x, Index rows, Index inputs, double* out) {
  parallel_for(ceil_div(rows, kRowsPerTask), 30.0 * double(rows * trees.count), [&](Index task) {
    const Index first = task * kRowsPerTask, last = std::min(rows, first + kRowsPerTask);
    std::fill(out + first, out + last, 0.0);
    for (Index tree = 0; tree < trees.count; ++tree) {
      const Index root = checked(trees.roots[tree], trees.nodes);
      for (Index row = first; row < last; row += kAbreast) {
        add_leaves(trees, root, x + row * inputs, std::min(kAbreast, last - row), inputs,
                   out + row);
      }
    }
    for (Index row = first; row < last; ++row) out[row] /= double(trees.count);
  });
}

}  // namespace pbo::forest
