#include "kernels/cma.hpp"

#include <cmath>

#include "bindings/populations.hpp"

namespace pbo {
namespace cma {
namespace {

using namespace operators;

Distribution distribution_of(Output& vectors, Output& correlations, Index size) {
  require_shape(vectors, "vectors", {5, size});
  const Index side = correlations.size() ? size : 0;
  require_shape(correlations, "correlations", {side, side});
  double *row = in_place(vectors), *matrix = side ? in_place(correlations) : nullptr;
  return {row, row + size, row + 2 * size, row + 3 * size, row + 4 * size, matrix};
}

Draws draws_of(Output& draws, Index size) {
  require_shape(draws, "draws", {2, kAnySize, size});
  require(draws.size() > 0, "there is nothing to draw");
  double* normals = in_place(draws);
  return {normals, normals + draws.size() / 2, draws.shape(1)};
}

auto call_sample(Output vectors, Output correlations, Output work, const Doubles& bounds, Key key) {
  const Box box = box_of(bounds);
  const Distribution distribution = distribution_of(vectors, correlations, box.size);
  const Draws draws = draws_of(work, box.size);
  auto points = matrix(draws.count, box.size);
  double* out = points.mutable_data();
  const ReleaseIfLong release(points.size() + correlations.size());
  PBO_DISPATCH(sample)(distribution, draws, box, key, out);
  return points;
}

void call_adapt(Output vectors, Output correlations, Output work, const Doubles& scores,
                const Doubles& weights, const Doubles& rates, const Doubles& bounds) {
  const Box box = box_of(bounds);
  const Distribution distribution = distribution_of(vectors, correlations, box.size);
  const Draws draws = draws_of(work, box.size);
  require_shape(scores, "scores", {draws.count, 2});
  require_shape(weights, "weights", {draws.count});
  require_shape(rates, "rates", {6});
  const double *score = scores.data(), *r = rates.data();
  // A NaN has no rank, and could lead the sort out of its array.
  for (Index i = 0; i < 2 * draws.count; ++i) require(!std::isnan(score[i]), "a score is NaN");
  const Rates named{r[0], r[1], r[2], r[3], r[4], r[5]};
  const ReleaseIfLong release(work.size() / 2 + correlations.size());
  PBO_DISPATCH(adapt)(distribution, draws, score, weights.data(), named, box);
}

}  // namespace
}  // namespace cma

void bind_cma(py::module_ module) {
  const py::arg any, changed = py::arg().noconvert();
  module.def("sample", &cma::call_sample, changed, changed, changed, any, any);
  module.def("adapt", &cma::call_adapt, changed, changed, changed, any, any, any, any);
}

}  // namespace pbo
