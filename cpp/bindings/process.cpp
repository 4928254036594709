#include "kernels/process.hpp"

#include <algorithm>

#include "bindings/support.hpp"

namespace pbo {
namespace {

process::Factor make_factor(const py::array& factor, Index rows) {
  require_shape(factor, "factor", {kAnySize, kAnySize});
  require(factor.shape(0) >= rows && factor.shape(1) >= rows, "factor is too small");
  return {static_cast<const double*>(factor.data()), factor.shape(1)};
}

void require_within(const Integers& values, Index most, const char* message) {
  const auto is_within = [&](std::int64_t value) { return value >= 0 && value <= most; };
  require(std::all_of(values.data(), values.data() + values.size(), is_within), message);
}

bool extend(const Doubles& centers, const Integers& terms, const Doubles& amplitudes, double bias,
            const Doubles& noise, Output factor, Index done) {
  const process::Prior prior{make_support(centers, terms, amplitudes), bias};
  const Index size = prior.support.count, stride = make_factor(factor, size).stride;
  require_shape(noise, "noise", {size});
  require(done >= 0 && done <= size, "done lies outside the support");
  return without_gil(PBO_DISPATCH(process::extend), prior, noise.data(), factor.mutable_data(),
                     stride, done);
}

Index substitute(const Doubles& factor, const Doubles& y, const Doubles& limits, Output out,
                 Index start) {
  require_shape(y, "y", {kAnySize});
  require_shape(limits, "limits", {y.size()});
  require_shape(out, "out", {y.size()});
  require(start >= 0 && start <= y.size(), "start lies outside y");
  return without_gil(PBO_DISPATCH(process::substitute), make_factor(factor, y.size()), y.data(),
                     limits.data(), y.size(), start, out.mutable_data());
}

py::tuple infer(const Doubles& centers, const Integers& terms, const Doubles& amplitudes,
                double bias, const Doubles& factor, const Doubles& whitened, const Doubles& points,
                const Integers& known) {
  const process::Prior prior{make_support(centers, terms, amplitudes), bias};
  const Index size = prior.support.count;
  require_shape(whitened, "whitened", {size});
  require_shape(points, "points", {prior.support.features, kAnySize});
  require_shape(known, "known", {points.shape(1)});
  require_within(known, size, "known lies outside the support");
  Output means(known.size()), explained(known.size());
  without_gil(PBO_DISPATCH(process::infer), prior, make_factor(factor, size), whitened.data(),
              process::Points{points.data(), known.size()}, known.data(), means.mutable_data(),
              explained.mutable_data());
  return py::make_tuple(means, explained);
}

Output coefficients(const Doubles& factor, const Doubles& whitened, const Integers& counts) {
  require_shape(whitened, "whitened", {kAnySize});
  require_shape(counts, "counts", {kAnySize});
  require_within(counts, whitened.size(), "counts lies outside whitened");
  Output out({counts.size(), whitened.size()});
  without_gil(PBO_DISPATCH(process::coefficients), make_factor(factor, whitened.size()),
              whitened.data(), whitened.size(), counts.data(), counts.size(), out.mutable_data());
  return out;
}

Output means(const Doubles& centers, const Integers& terms, const Doubles& amplitudes, double bias,
             const Doubles& coefficients, const Doubles& points, const Integers& line) {
  const process::Prior prior{make_support(centers, terms, amplitudes), bias};
  require_shape(coefficients, "coefficients", {kAnySize, prior.support.count});
  require_shape(points, "points", {prior.support.features, kAnySize});
  require_shape(line, "line", {points.shape(1)});
  require_within(line, coefficients.shape(0) - 1, "line lies outside coefficients");
  Output out(line.size());
  without_gil(PBO_DISPATCH(process::means), prior, coefficients.data(),
              process::Points{points.data(), line.size()}, line.data(), out.mutable_data());
  return out;
}

}  // namespace

void bind_process(py::module_ module) {
  using py::arg;
  module.def("extend", &extend, arg("support"), arg("terms"), arg("amplitudes"), arg("bias"),
             arg("noise"), arg("factor").noconvert(), arg("done"));
  module.def("substitute", &substitute, arg("factor"), arg("y"), arg("limits"),
             arg("out").noconvert(), arg("start"));
  module.def("infer", &infer);
  module.def("coefficients", &coefficients);
  module.def("means", &means);
}

}  // namespace pbo
