// The optimisers' operators, each on a whole population with one individual per row.
// pybiooptim/kernels/twins/operators.py says what each one does.
#pragma once

#include <cstdint>

#include "runtime/dispatch.hpp"

namespace pbo::operators {

using Key = std::int64_t;

struct Box {
  const double* lower;
  const double* upper;
  Index size;
};

// Individuals with their scores: a constraint violation, then a value.
template <class Number>
struct Scored {
  Number* points;
  Number* scores;
  Index count;
};

struct Crossover {
  const std::int64_t* base;
  const std::int64_t* toward;
  const std::int64_t* from;
  const double* rates;
  double low, high;
  bool per_gene;
  double gene_rate;
};

struct Flight {
  double inertia, cognitive, social, differential, max_speed, straight_share;
  Index informants;
};

template <Isa>
void scatter(Index count, Box box, Key key, double* points);
template <Isa>
void spin(const double* wheel, Index size, Index rows, Index count, bool ordered, Key key,
          std::int64_t* picks);
template <Isa>
void recombine(const double* population, const Crossover& crossover, Index count, Box box, Key key,
               double* children);
template <Isa>
void mutate(double* points, Index count, double rate, double reach, Box box, Key key);
template <Isa>
void flip_gray(double* points, Index count, const double* rates, int bits, Box box, Key key);
template <Isa>
void hypermutate(const double* population, const std::int64_t* parents, const double* sizes,
                 Index count, const double* units, Box box, Key key, double* clones);
template <Isa>
void levy_flight(const double* nests, Index count, Index best, double scale, double exponent,
                 Box box, Key key, double* eggs);
template <Isa>
void move_swarm(double* positions, double* velocities, Scored<const double> bests,
                const Flight& flight, Box box, Key key);

template <Isa>
Index score(const double* values, const double* violations, Index count, double* scores);
template <Isa>
Index replace(Scored<double> population, Scored<const double> candidates,
              const std::int64_t* parents, Index variables, bool on_ties);
template <Isa>
void survivors(Scored<const double> parents, Scored<const double> children, Index variables,
               Scored<double> kept);

}  // namespace pbo::operators
