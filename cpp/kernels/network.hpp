// Feed-forward networks. pybiooptim/kernels/twins/network.py says what each
// function computes and how weights are laid out.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/dispatch.hpp"

namespace pbo::network {

enum class Activation { identity, tanh, logistic, relu, gaussian };
enum class Status { running, goal, gradient, stalled, diverged };

struct Layer {
  Activation activation;
  Index inputs, units, first_weight;
};

struct Network {
  std::vector<Layer> layers;
  Index inputs, outputs, weights;
  const double* centers;  // of a Gaussian first layer, whose inputs are squared distances to them
};

struct Data {
  const double *x, *y, *weight;  // y and weight may be null
  Index rows;
};

struct Population {
  const double* weights;
  Index count;
};

struct Scaling {
  const double *x_offset, *x_gain, *y_offset, *y_scale;
};

// Up to steps[n] accepted steps of each network n, and where to record them.
struct Run {
  const std::int64_t* steps;
  Index most_steps;
  double goal, least_gradient;
  double *path, *errors, *passes;  // (networks, most_steps), times the weights for `path`
  std::int64_t* status;
};

struct Marquardt {
  const double *errors, *decay;
  double *damping, *effective;
};

struct Descent {
  double *velocity, *rate;
  double momentum;
  bool adaptive;
};

template <Isa>
void predict(const Network& net, const Population& members, const Data& data,
             const Scaling& scaling, double* out);

template <Isa>
void errors(const Network& net, const Population& population, const Data& data, double* out);

template <Isa>
void gradients(const Network& net, const Population& population, const Data& data, double* errors,
               double* out);

template <Isa>
void descend(const Network& net, const Population& population, const Data& data, const Run& run,
             const Descent& state);

template <Isa>
void levenberg_marquardt(const Network& net, const Population& population, const Data& data,
                         const Run& run, const Marquardt& state);

}  // namespace pbo::network
