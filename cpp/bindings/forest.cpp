#include "kernels/forest.hpp"

#include "bindings/arrays.hpp"

namespace pbo {
namespace {

using Places = Input<std::int32_t>;

Output mean_leaf(const Places& roots, Index depth, const Places& feature, const Doubles& threshold,
                 const Places& children, const Doubles& value, const Doubles& x) {
  require_shape(roots, "roots", {kAnySize});
  require_shape(value, "value", {kAnySize});
  require_shape(feature, "feature", {value.size()});
  require_shape(threshold, "threshold", {value.size()});
  require_shape(children, "children", {value.size(), 2});
  require_shape(x, "x", {kAnySize, kAnySize});
  const forest::Trees trees{roots.data(), feature.data(), children.data(), threshold.data(),
                            value.data(), roots.size(),   value.size(),    depth};
  Output out(x.shape(0));
  without_gil(PBO_DISPATCH(forest::mean_leaf), trees, x.data(), x.shape(0), x.shape(1),
              out.mutable_data());
  return out;
}

}  // namespace

void bind_forest(py::module_ module) { module.def("mean_leaf", &mean_leaf); }

}  // namespace pbo
