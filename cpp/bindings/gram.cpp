#include "kernels/gram.hpp"

#include "bindings/support.hpp"

namespace pbo {
namespace {

Output matrix(const Doubles& centers, const Integers& terms, const Doubles& amplitudes,
              const Doubles& points) {
  const gram::Support support = make_support(centers, terms, amplitudes);
  require_shape(points, "points", {support.features, kAnySize});
  Output out({points.shape(1), support.count});
  without_gil(PBO_DISPATCH(gram::matrix), support, points.data(), points.shape(1),
              out.mutable_data());
  return out;
}

Output predict(const Doubles& centers, const Integers& terms, const Doubles& amplitudes,
               const Doubles& x, const Integers& columns, const Doubles& offset,
               const Doubles& gain, const Doubles& coefficients, const Doubles& intercepts) {
  const gram::Support support = make_support(centers, terms, amplitudes);
  require_shape(x, "x", {kAnySize, kAnySize});
  require_shape(columns, "columns", {support.features});
  require_shape(offset, "offset", {support.features});
  require_shape(gain, "gain", {support.features});
  require_shape(coefficients, "coefficients", {kAnySize, support.count});
  const Index outputs = coefficients.shape(0);
  require_shape(intercepts, "intercepts", {outputs});
  const gram::Query query{x.data(),       x.shape(0),    x.shape(1),
                          columns.data(), offset.data(), gain.data()};
  for (Index f = 0; f < support.features; ++f) {
    require(query.columns[f] >= 0 && query.columns[f] < query.inputs, "columns lies outside x");
  }
  Output out({query.rows, outputs});
  without_gil(PBO_DISPATCH(gram::predict), support, query, coefficients.data(), intercepts.data(),
              outputs, out.mutable_data());
  return out;
}

py::tuple solve(const Doubles& centers, const Integers& terms, const Doubles& amplitudes,
                const Doubles& noise, const Doubles& right_sides, bool invert) {
  const gram::Support support = make_support(centers, terms, amplitudes);
  const Index n = support.count;
  require_shape(noise, "noise", {n});
  require_shape(right_sides, "right_sides", {kAnySize, n});
  Output solutions({right_sides.shape(0), n}), inverse({invert ? n : 0, invert ? n : 0});
  const gram::System system{noise.data(), right_sides.data(), right_sides.shape(0),
                            solutions.mutable_data(), invert ? inverse.mutable_data() : nullptr};
  const double log_determinant = without_gil(PBO_DISPATCH(gram::solve), support, system);
  return py::make_tuple(solutions, log_determinant, inverse);
}

Output gradient(const Doubles& centers, const Integers& terms, const Doubles& amplitudes,
                const Doubles& inverse, const Doubles& vectors) {
  const gram::Support support = make_support(centers, terms, amplitudes);
  require_shape(inverse, "inverse", {support.count, support.count});
  require_shape(vectors, "vectors", {kAnySize, support.count});
  Output out(support.features + terms.shape(0));
  without_gil(PBO_DISPATCH(gram::gradient), support, inverse.data(), vectors.data(),
              vectors.shape(0), out.mutable_data());
  return out;
}

}  // namespace

void bind_gram(py::module_ module) {
  module.def("matrix", &matrix);
  module.def("predict", &predict);
  module.def("solve", &solve);
  module.def("gradient", &gradient);
}

}  // namespace pbo
