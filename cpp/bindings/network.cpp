#include "kernels/network.hpp"

#include <algorithm>

#include "bindings/arrays.hpp"

namespace pbo {
namespace {

using namespace network;

// Keeps sizes far from overflow, and the places in J'J within 32 bits.
constexpr Index kMostUnits = 1 << 24, kMostUnknowns = 40000;

Network make_network(const Integers& layout, const Doubles& centers) {
  require_shape(layout, "layout", {kAnySize});
  const std::int64_t* values = layout.data();
  const Index count = layout.size();
  const auto in_range = [](std::int64_t size) { return size >= 1 && size <= kMostUnits; };
  require(count >= 4 && count <= 1000 && values[0] >= 0 && values[0] <= int(Activation::gaussian) &&
              values[1] >= 0 && values[1] < int(Activation::gaussian) &&
              std::all_of(values + 2, values + count, in_range),
          "layout does not describe a network");
  const bool radial = Activation(values[0]) == Activation::gaussian;
  require(!radial || count == 5, "layout does not describe a network");
  require_shape(centers, "centers", {radial ? values[3] : 0, radial ? values[2] : 0});
  Network net{{}, values[2], values[count - 1], 0, radial ? centers.data() : nullptr};
  for (Index i = 3; i < count; ++i) {
    const Activation activation = Activation(values[i + 1 < count ? 0 : 1]);
    const bool gaussian = activation == Activation::gaussian;
    net.layers.push_back({activation, values[gaussian ? i : i - 1], values[i], net.weights});
    net.weights += values[i] * (gaussian ? 1 : values[i - 1] + 1);
  }
  return net;
}

// The arguments that every kernel but predict starts with.
struct Problem {
  Problem(const Integers& layout, const Doubles& centers, const Doubles& weights, const Doubles& x,
          const Doubles& y, const Doubles& weight)
      : net(make_network(layout, centers)) {
    require_shape(weights, "weights", {kAnySize, net.weights});
    require_shape(x, "x", {kAnySize, net.inputs});
    require_shape(y, "y", {x.shape(0), net.outputs});
    require_shape(weight, "weight", {weight.size() ? x.shape(0) : 0});
    require(x.shape(0) > 0, "x has no rows");
    population = {weights.data(), weights.shape(0)};
    data = {x.data(), y.data(), weight.size() ? weight.data() : nullptr, x.shape(0)};
  }

  Network net;
  Population population;
  Data data;
};

// The arrays that a training kernel fills.
struct History {
  History(const Problem& problem, const Integers& steps, double goal, double least_gradient) {
    const Index count = problem.population.count;
    require_shape(steps, "steps", {count});
    Index most = 0;
    for (Index n = 0; n < count; ++n) most = std::max<Index>(most, steps.data()[n]);
    require(most <= kMostUnits, "steps is too large");
    path = Output({count, most, problem.net.weights});
    errors = Output({count, most});
    passes = Output({count, most});
    status = py::array_t<std::int64_t>(count);
    run = {steps.data(),
           most,
           goal,
           least_gradient,
           path.mutable_data(),
           errors.mutable_data(),
           passes.mutable_data(),
           status.mutable_data()};
  }

  Output path, errors, passes;
  py::array_t<std::int64_t> status;
  Run run;
};

Output copy_of(const Doubles& array, const char* name, std::initializer_list<Index> shape) {
  require_shape(array, name, shape);
  return Output(std::vector<Index>(shape), array.data());
}

Output predict_rows(const Integers& layout, const Doubles& centers, const Doubles& weights,
                    const Doubles& x, const Doubles& x_offset, const Doubles& x_gain,
                    const Doubles& y_offset, const Doubles& y_scale) {
  const Network net = make_network(layout, centers);
  require_shape(weights, "weights", {kAnySize, net.weights});
  require_shape(x, "x", {kAnySize, net.inputs});
  require_shape(x_offset, "x_offset", {net.inputs});
  require_shape(x_gain, "x_gain", {net.inputs});
  require_shape(y_offset, "y_offset", {net.outputs});
  require_shape(y_scale, "y_scale", {net.outputs});
  require(weights.shape(0) > 0, "weights holds no network");
  Output out({x.shape(0), net.outputs});
  if (x.shape(0) == 0) return out;
  without_gil(PBO_DISPATCH(network::predict), net, Population{weights.data(), weights.shape(0)},
              Data{x.data(), nullptr, nullptr, x.shape(0)},
              Scaling{x_offset.data(), x_gain.data(), y_offset.data(), y_scale.data()},
              out.mutable_data());
  return out;
}

Output sum_squares(const Integers& layout, const Doubles& centers, const Doubles& weights,
                   const Doubles& x, const Doubles& y, const Doubles& weight) {
  const Problem p(layout, centers, weights, x, y, weight);
  Output out(p.population.count);
  without_gil(PBO_DISPATCH(network::errors), p.net, p.population, p.data, out.mutable_data());
  return out;
}

py::tuple backpropagate(const Integers& layout, const Doubles& centers, const Doubles& weights,
                        const Doubles& x, const Doubles& y, const Doubles& weight) {
  const Problem p(layout, centers, weights, x, y, weight);
  Output errors(p.population.count), out({p.population.count, p.net.weights});
  without_gil(PBO_DISPATCH(network::gradients), p.net, p.population, p.data, errors.mutable_data(),
              out.mutable_data());
  return py::make_tuple(errors, out);
}

py::tuple run_descent(const Integers& layout, const Doubles& centers, const Doubles& weights,
                      const Doubles& x, const Doubles& y, const Doubles& weight,
                      const Integers& steps, double goal, double least_gradient,
                      const Doubles& velocity, const Doubles& rate, double momentum,
                      bool adaptive) {
  const Problem p(layout, centers, weights, x, y, weight);
  const History h(p, steps, goal, least_gradient);
  Output new_velocity = copy_of(velocity, "velocity", {p.population.count, p.net.weights});
  Output new_rate = copy_of(rate, "rate", {p.population.count});
  without_gil(PBO_DISPATCH(network::descend), p.net, p.population, p.data, h.run,
              Descent{new_velocity.mutable_data(), new_rate.mutable_data(), momentum, adaptive});
  return py::make_tuple(h.path, h.errors, h.passes, h.status, new_velocity, new_rate);
}

py::tuple run_marquardt(const Integers& layout, const Doubles& centers, const Doubles& weights,
                        const Doubles& x, const Doubles& y, const Doubles& weight,
                        const Integers& steps, double goal, double least_gradient,
                        const Doubles& errors, const Doubles& damping, const Doubles& decay) {
  const Problem p(layout, centers, weights, x, y, weight);
  require(!p.net.centers, "Levenberg-Marquardt does not train Gaussian units");
  require(std::min(p.net.weights, (p.data.rows + 24) * p.net.outputs) <= kMostUnknowns,
          "the network is too large for Levenberg-Marquardt");
  const History h(p, steps, goal, least_gradient);
  require_shape(errors, "errors", {p.population.count});
  require_shape(decay, "decay", {p.population.count});
  Output new_damping = copy_of(damping, "damping", {p.population.count});
  Output effective(p.population.count);
  without_gil(
      PBO_DISPATCH(network::levenberg_marquardt), p.net, p.population, p.data, h.run,
      Marquardt{errors.data(), decay.data(), new_damping.mutable_data(), effective.mutable_data()});
  return py::make_tuple(h.path, h.errors, h.passes, h.status, new_damping, effective);
}

}  // namespace

void bind_network(py::module_ module) {
  module.def("predict", &predict_rows);
  module.def("errors", &sum_squares);
  module.def("gradients", &backpropagate);
  module.def("descend", &run_descent);
  module.def("levenberg_marquardt", &run_marquardt);
}

}  // namespace pbo
