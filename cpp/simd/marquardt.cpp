#include "simd/marquardt.hpp"

namespace pbo::network {
namespace {

// MATLAB's trainlm.
constexpr double kDampingFactor = 10, kLeastDamping = 1e-20, kMostDamping = 1e10;
// Above this many unknowns, networks take turns, so that only one matrix is held at a time.
constexpr Index kLarge = 1000;

template <class Solver>
bool is_flat(Solver& solver, const double* weights, double decay, Index size, double least) {
  // One entry of the gradient nearly always settles it.
  if (std::abs(solver.last_downhill() - decay * weights[size - 1]) > least) return false;
  const double* downhill = solver.downhill();
  double sum = 0;
  for (Index i = 0; i < size; ++i) {
    const double part = downhill[i] - decay * weights[i];
    sum += part * part;
  }
  return std::sqrt(sum) <= least;
}

// Raises the damping until a step lowers the objective. Returns the new error, or NaN if none does.
template <class Solver>
double find_step(Solver& solver, Index size, double error, double decay, double& damping,
                 const Record& record) {
  const auto penalty = [&](const double* w) {
    return decay > 0 ? decay * squared_norm(w, size) : 0;
  };
  const double* weights = record.current();
  double* trial = record.trial();
  const double objective = error + penalty(weights);
  for (damping = std::max(damping, kLeastDamping); damping <= kMostDamping;
       damping *= kDampingFactor) {
    if (!solver.factorize(decay + damping)) continue;
    solver.solve(weights, decay, damping, trial);
    for (Index i = 0; i < size; ++i) trial[i] += weights[i];
    const double reached = solver.error(trial);
    record.count_pass();
    if (reached + penalty(trial) < objective) {
      damping /= kDampingFactor;
      return reached;
    }
  }
  return NAN;
}

template <class Solver>
Status train(Solver& solver, Index size, const Run& run, const Marquardt& state, Index n,
             Record& record) {
  const double decay = state.decay[n];
  double error = state.errors[n];
  state.effective[n] = NAN;
  while (record.wants_step()) {
    solver.linearize(record.current());
    record.count_pass();
    if (decay > 0 && solver.factorize(decay)) {
      state.effective[n] = double(solver.factor().size()) - decay * solver.factor().inverse_trace();
    }
    if (is_flat(solver, record.current(), decay, size, run.least_gradient)) return Status::gradient;
    error = find_step(solver, size, error, decay, state.damping[n], record);
    if (std::isnan(error)) return Status::stalled;
    record.accept(error);
    if (error <= run.goal) return Status::goal;
  }
  return Status::running;
}

}  // namespace

template <>
void levenberg_marquardt<kIsa>(const Network& net, const Population& population, const Data& data,
                               const Run& run, const Marquardt& state) {
  // Small systems are mostly diagonal and padding at eight lanes, and 15 to 35 % quicker at four.
#ifdef __AVX512F__
  if (data.rows <= 500 && std::min(net.weights, data.rows * net.outputs) <= 100)
    return levenberg_marquardt<Isa::avx2>(net, population, data, run, state);
#endif
  const auto train_all = [&](Index unknowns, double cost, const auto& make) {
    const double each = (cost + 0.03 * std::pow(double(unknowns), 3)) * double(run.most_steps);
    for_networks(population.count, each, unknowns > kLarge, make, [&](auto& solver, Index n) {
      Record record(run, n, net.weights, population.weights + n * net.weights);
      record.finish(train(solver, net.weights, run, state, n, record));
    });
  };
  if (ByRows::size(net, data) < net.weights) {
    train_all(ByRows::size(net, data), ByRows::cost(net, data), [&] { return ByRows(net, data); });
  } else {
    const ByWeights::Plan plan(net);
    train_all(net.weights, ByWeights::cost(net, data), [&] { return ByWeights(net, data, plan); });
  }
}

}  // namespace pbo::network
