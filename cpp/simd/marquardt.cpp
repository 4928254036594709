#include "simd/marquardt.hpp"

#include "simd/lane_cholesky.hpp"

namespace pbo::network {
namespace {

// MATLAB's trainlm.
constexpr double kDampingFactor = 10, kLeastDamping = 1e-20, kMostDamping = 1e10;
// Above this many unknowns, networks take turns, so that only one matrix is held at a time.
constexpr Index kLarge = 1000;
// Up to this many, the systems of several networks are solved side by side.
constexpr Index kSmall = 100;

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

// One network's training, which stops at each system of equations for the caller to solve.
template <class Solver>
class Training {
 public:
  Training(Solver& solver, Cholesky& factor, const Population& population, Index size,
           const Run& run, const Marquardt& state, Index n)
      : solver_(solver),
        factor_(factor),
        run_(run),
        size_(size),
        record_(run, n, size, population.weights + n * size),
        decay_(state.decay[n]),
        error_(state.errors[n]),
        damping_(state.damping[n]),
        effective_(state.effective[n] = NAN) {}

  // Sets up the next system. False once the training has ended and been recorded.
  bool pose(LaneCholesky::System& system) {
    if (has_moved_ && status_ == Status::running && record_.wants_step()) linearize();
    if (!has_moved_ && status_ == Status::running && !(damping_ <= kMostDamping))
      status_ = Status::stalled;
    if (has_moved_ || status_ != Status::running) {
      record_.finish(status_);
      return false;
    }
    system = {&solver_.gram(), decay_ + damping_,
              solver_.right_side(record_.current(), decay_, damping_), false};
    return true;
  }

  // Takes the step if it lowers the objective, and otherwise raises the damping.
  void conclude(bool solved) {
    const double* weights = record_.current();
    double *trial = record_.trial(), reached = NAN;
    if (solved) {
      solver_.step(trial);
      for (Index i = 0; i < size_; ++i) trial[i] += weights[i];
      reached = solver_.error(trial);
      record_.count_pass();
    }
    has_moved_ = solved && reached + penalty(trial) < error_ + penalty(weights);
    damping_ = has_moved_ ? damping_ / kDampingFactor : damping_ * kDampingFactor;
    if (!has_moved_) return;
    record_.accept(error_ = reached);
    if (error_ <= run_.goal) status_ = Status::goal;
  }

 private:
  double penalty(const double* weights) const {
    return decay_ > 0 ? decay_ * squared_norm(weights, size_) : 0;
  }

  void linearize() {
    solver_.linearize(record_.current());
    record_.count_pass();
    has_moved_ = false;
    if (decay_ > 0 && factor_.factorize(solver_.gram(), decay_))
      effective_ = double(factor_.size()) - decay_ * factor_.inverse_trace();
    if (is_flat(solver_, record_.current(), decay_, size_, run_.least_gradient)) {
      status_ = Status::gradient;
    } else {
      damping_ = std::max(damping_, kLeastDamping);
    }
  }

  Solver& solver_;
  Cholesky& factor_;
  const Run& run_;
  const Index size_;
  Record record_;
  const double decay_;
  double error_, &damping_, &effective_;
  Status status_ = Status::running;
  bool has_moved_ = true;
};

// Networks [first, last), each lane taking up the next one when its own has ended.
template <class Make, class Start>
void train_in_lanes(Index unknowns, Index first, Index last, const Make& make, const Start& start) {
  using Solver = decltype(make());
  std::unique_ptr<Solver> solvers[kLanes];
  std::optional<Training<Solver>> trainings[kLanes];
  Cholesky factor(unknowns);
  LaneCholesky lanes(unknowns);
  for (Index count = 1; count > 0;) {
    LaneCholesky::Systems systems;
    Training<Solver>* posed[kLanes];
    count = 0;
    for (Index lane = 0; lane < kLanes; ++lane) {
      auto& training = trainings[lane];
      while (training ? !training->pose(systems[count]) : first < last) {
        training.reset();
        if (first == last) break;
        if (!solvers[lane]) solvers[lane].reset(new Solver(make()));
        training.emplace(start(*solvers[lane], factor, first++));
      }
      if (training) posed[count++] = &*training;
    }
    if (count) lanes.solve(systems, count);
    for (Index i = 0; i < count; ++i) posed[i]->conclude(systems[i].solved);
    stop_if_asked();
  }
}

template <class Solver>
void train_alone(Training<Solver> training, Cholesky& factor) {
  for (LaneCholesky::System system; training.pose(system);) {
    const bool solved = factor.factorize(*system.matrix, system.shift);
    if (solved) factor.solve(system.vector);
    training.conclude(solved);
  }
}

}  // namespace

template <>
void levenberg_marquardt<kIsa>(const Network& net, const Population& population, const Data& data,
                               const Run& run, const Marquardt& state) {
  const Index count = population.count;
  const auto start = [&](auto& solver, Cholesky& factor, Index n) {
    return Training(solver, factor, population, net.weights, run, state, n);
  };
  const auto train_all = [&](Index unknowns, double cost, const auto& make) {
    const double solving = 0.03 * std::pow(double(unknowns), 3);
    const double each = (cost + solving) * double(run.most_steps);
    // The choice must not depend on the threads, since the two ways round differently.
    if (kLanes >= 4 && unknowns <= kSmall && count >= 4 * kLanes && cost < 4 * solving + 3e3) {
      const Index tasks = std::clamp<Index>(count / (2 * kLanes), 1, 4 * thread_count());
      parallel_for(tasks, each * double(count), [&](Index task) {
        train_in_lanes(unknowns, task * count / tasks, (task + 1) * count / tasks, make, start);
      });
      return;
    }
    struct Worker {
      decltype(make()) solver;
      Cholesky factor;
    };
    for_networks(
        count, each, unknowns > kLarge, [&] { return Worker{make(), Cholesky(unknowns)}; },
        [&](Worker& own, Index n) { train_alone(start(own.solver, own.factor, n), own.factor); });
  };
  if (ByRows::size(net, data) < net.weights) {
    train_all(ByRows::size(net, data), ByRows::cost(net, data), [&] { return ByRows(net, data); });
  } else {
    const ByWeights::Plan plan(net);
    train_all(net.weights, ByWeights::cost(net, data), [&] { return ByWeights(net, data, plan); });
  }
}

}  // namespace pbo::network
