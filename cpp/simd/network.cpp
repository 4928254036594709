// Prediction, errors and gradient descent.
#include "simd/sweep.hpp"

namespace pbo::network {
namespace {

// MATLAB's traingdx.
constexpr double kRateUp = 1.05, kRateDown = 0.7, kMostRise = 1.04;
constexpr double kLeastRate = 1e-30, kMostRate = 1e30;

class Gradient {
 public:
  Gradient(const Network& net, const Data& data)
      : size_(net.weights), sweep_(net, data, size_ + 1, cost(net, data), 1) {}

  static double cost(const Network& net, const Data& data) {
    return 2 * forward_cost(net) * double(data.rows);
  }

  // J' times the residuals, which points downhill, and after it the sum of squares.
  const double* at(const double* weights) {
    return sweep_.sum([&](Pass& pass, double* sums) { add(pass, weights, size_, sums); });
  }

  static void add(Pass& pass, const double* weights, Index size, double* sums) {
    pass.forward(weights);
    sums[size] += pass.measure();
    pass.add_downhill(weights, sums);
  }

 private:
  Index size_;
  Sweep sweep_;
};

Status descend_one(Gradient& gradient, Index size, const Run& run, const Descent& rule,
                   double* velocity, double& rate, Record& record) {
  const double* found = gradient.at(record.current());
  std::vector<double> downhill(found, found + size + 1);
  for (Index tries = 1; record.wants_step(); ++tries) {
    if (tries % 16 == 0) stop_if_asked();
    if (std::sqrt(squared_norm(downhill.data(), size)) <= run.least_gradient)
      return Status::gradient;
    double* trial = record.trial();
    const double *current = record.current(), pull = (1 - rule.momentum) * rate;
    for (Index i = 0; i < size; ++i) {
      velocity[i] = rule.momentum * velocity[i] + pull * downhill[i];
      trial[i] = current[i] + velocity[i];
    }
    found = gradient.at(trial);
    record.count_pass();
    const double error = found[size], before = downhill[size];
    if (rule.adaptive && !(error <= kMostRise * before)) {
      std::fill_n(velocity, size, 0.0);
      rate *= kRateDown;
      if (!(rate > kLeastRate && rate < HUGE_VAL)) return Status::stalled;
      continue;
    }
    if (!std::isfinite(error)) return Status::diverged;
    if (rule.adaptive && error < before) rate = std::min(rate * kRateUp, kMostRate);
    std::copy_n(found, size + 1, downhill.data());
    record.accept(error);
    if (error <= run.goal) return Status::goal;
  }
  return Status::running;
}

}  // namespace

template <>
void predict<kIsa>(const Network& net, const Population& members, const Data& data,
                   const Scaling& scaling, double* out) {
  const double cost = forward_cost(net) * double(data.rows * members.count);
  const Blocks blocks(data.rows, kBlockRows, Index(std::min(cost / 15e3, 256.0)));
  parallel_for(blocks.chunks, cost, [&](Index chunk) {
    Pass pass(net, data, blocks.length, 0);
    blocks.for_each(chunk, [&](Index first, Index rows) {
      pass.load(first, rows, &scaling);
      const Index length = pass.length();
      double* sums = pass.residuals();  // free, since there are no targets
      for (Index o = 0; o < net.outputs; ++o)
        std::copy_n(pass.bad_rows(), length, sums + o * length);
      for (Index member = 0; member < members.count; ++member) {
        pass.forward(members.weights + member * net.weights);
        for (Index i = 0; i < net.outputs * length; i += kStrip) {
          (Strip::load(pass.outputs() + i) + Strip::load(sums + i)).store(sums + i);
        }
      }
      for (Index o = 0; o < net.outputs; ++o) {
        const double scale = scaling.y_scale[o] / double(members.count),
                     offset = scaling.y_offset[o];
        double* to = out + first * net.outputs + o;
        const double* from = sums + o * length;
        for (Index row = 0; row < rows; ++row) to[row * net.outputs] = from[row] * scale + offset;
      }
    });
  });
}

template <>
void errors<kIsa>(const Network& net, const Population& population, const Data& data, double* out) {
  // A task takes several networks through each block, which is then loaded once for them all.
  const Blocks blocks(data.rows, kBlockRows, std::min<Index>(data.rows / (8 * kBlockRows), 32));
  const Index count = population.count, wanted_groups = ceil_div(4 * thread_count(), blocks.chunks);
  const Index group = std::clamp<Index>(ceil_div(count, wanted_groups), 1, 64);
  std::vector<double> partial(blocks.chunks * count);
  const double cost = forward_cost(net) * double(data.rows) * double(count);
  parallel_for(ceil_div(count, group) * blocks.chunks, cost, [&](Index task) {
    const Index chunk = task % blocks.chunks, start = task / blocks.chunks * group;
    const Index size = std::min(group, count - start);
    double sums[64] = {};
    Pass pass(net, data, blocks.length, 0);
    blocks.for_each(chunk, [&](Index first, Index rows) {
      pass.load(first, rows);
      for (Index n = 0; n < size; ++n) {
        pass.forward(population.weights + (start + n) * net.weights);
        sums[n] += pass.measure();
      }
    });
    std::copy_n(sums, size, partial.data() + chunk * count + start);
  });
  std::fill_n(out, count, 0.0);
  for (Index chunk = 0; chunk < blocks.chunks; ++chunk) {
    for (Index n = 0; n < count; ++n) out[n] += partial[chunk * count + n];
  }
}

template <>
void gradients<kIsa>(const Network& net, const Population& population, const Data& data,
                     double* errors, double* out) {
  // Each block of rows is loaded once for all the networks.
  const Index count = population.count, size = net.weights + 1;
  Sweep sweep(net, data, count * size, Gradient::cost(net, data) * double(count), 1);
  const double* totals = sweep.sum([&](Pass& pass, double* sums) {
    for (Index n = 0; n < count; ++n)
      Gradient::add(pass, population.weights + n * net.weights, net.weights, sums + n * size);
  });
  for (Index n = 0; n < count; ++n, totals += size) {
    for (Index i = 0; i < net.weights; ++i) out[n * net.weights + i] = -2 * totals[i];
    errors[n] = totals[net.weights];
  }
}

template <>
void descend<kIsa>(const Network& net, const Population& population, const Data& data,
                   const Run& run, const Descent& state) {
  const double cost = Gradient::cost(net, data) * double(run.most_steps + 1);
  for_networks(
      population.count, cost, false, [&] { return Gradient(net, data); },
      [&](Gradient& gradient, Index n) {
        Record record(run, n, net.weights, population.weights + n * net.weights);
        record.finish(descend_one(gradient, net.weights, run, state,
                                  state.velocity + n * net.weights, state.rate[n], record));
      });
}

}  // namespace pbo::network
