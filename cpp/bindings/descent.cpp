#include "kernels/descent.hpp"

#include "bindings/populations.hpp"

namespace pbo {
namespace descent {
namespace {

using namespace operators;

auto call_probe(const Doubles& origin, const Doubles& lengths, const Doubles& directions,
                const Doubles& bounds) {
  const Box box = box_of(bounds);
  require_shape(origin, "origin", {1, box.size});
  require_shape(lengths, "lengths", {kAnySize});
  const Index count = box.size ? count_of(directions, box.size) : 0;
  auto points = matrix(lengths.size() * count, box.size);
  double* out = points.mutable_data();
  const ReleaseIfLong release(points.size());
  PBO_DISPATCH(probe)
  (origin.data(), lengths.data(), lengths.size(), directions.data(), count, box, out);
  return points;
}

auto call_turn(Output directions, Output slopes, const Doubles& step, const Doubles& earlier) {
  const Index count = count_of(directions, kAnySize), size = directions.shape(1);
  require_shape(slopes, "slopes", {count});
  require_shape(step, "step", {count});
  require_shape(earlier, "earlier", {count});
  auto move = matrix(1, size);
  double *rows = in_place(directions), *changed = in_place(slopes), *out = move.mutable_data();
  const ReleaseIfLong release(directions.size());
  PBO_DISPATCH(turn)(rows, count, size, changed, step.data(), earlier.data(), out);
  return move;
}

}  // namespace
}  // namespace descent

void bind_descent(py::module_ module) {
  const py::arg any, changed = py::arg().noconvert();
  module.def("probe", &descent::call_probe);
  module.def("turn", &descent::call_turn, changed, changed, any, any);
}

}  // namespace pbo
