#include "kernels/operators.hpp"

#include "bindings/populations.hpp"

namespace pbo {
namespace operators {
namespace {

Index scored_count(const py::array& points, const py::array& scores, Index variables) {
  require_shape(scores, "scores", {count_of(points, variables), 2});
  return points.shape(0);
}

Scored<const double> scored(const Doubles& points, const Doubles& scores, Index variables) {
  return {points.data(), scores.data(), scored_count(points, scores, variables)};
}

void require_rows(const Integers& parents, Index count) {
  const std::int64_t* rows = parents.data();
  bool inside = true;
  for (Index i = 0, size = parents.size(); i < size; ++i) inside &= rows[i] >= 0 && rows[i] < count;
  require(inside, "a parent is not in the population");
}

auto call_scatter(Index count, const Doubles& bounds, Key key) {
  const Box box = box_of(bounds);
  auto points = matrix(count, box.size);
  double* out = points.mutable_data();
  const ReleaseIfLong release(points.size());
  PBO_DISPATCH(scatter)(box.size ? count : 0, box, key, out);
  return points;
}

auto call_spin(const Doubles& wheel, Index rows, Index count, bool ordered, Key key) {
  require_shape(wheel, "wheel", {kAnySize});
  require(wheel.size() > 0 && rows <= 3, "the wheel is empty, or there are over 3 rows");
  auto picks = matrix<std::int64_t>(rows, count);
  std::int64_t* out = picks.mutable_data();
  const ReleaseIfLong release(picks.size());
  PBO_DISPATCH(spin)(wheel.data(), wheel.size(), rows, count, ordered, key, out);
  return picks;
}

auto call_recombine(const Doubles& population, const Integers& parents, const Doubles& rates,
                    double low, double high, bool per_gene, double gene_rate, const Doubles& bounds,
                    Key key) {
  const Box box = box_of(bounds);
  require_shape(rates, "rates", {kAnySize});
  const Index count = rates.size();
  require_shape(parents, "parents", {kAnySize, count});
  require(parents.shape(0) == 2 || parents.shape(0) == 3, "parents must have 2 or 3 rows");
  require_rows(parents, count_of(population, box.size));
  const std::int64_t* base = parents.data();
  const std::int64_t* from = parents.shape(0) == 3 ? base + 2 * count : base;
  const Crossover crossover{base, base + count, from, rates.data(), low, high, per_gene, gene_rate};
  auto children = matrix(count, box.size);
  double* out = children.mutable_data();
  const ReleaseIfLong release(children.size());
  PBO_DISPATCH(recombine)(population.data(), crossover, count, box, key, out);
  return children;
}

void call_mutate(Output points, double rate, double reach, const Doubles& bounds, Key key) {
  const Box box = box_of(bounds);
  const Index count = count_of(points, box.size);
  double* data = in_place(points);
  const ReleaseIfLong release(points.size());
  PBO_DISPATCH(mutate)(data, count, rate, reach, box, key);
}

void call_flip_gray(Output points, const Doubles& rates, int bits, const Doubles& bounds, Key key) {
  const Box box = box_of(bounds);
  require_shape(rates, "rates", {count_of(points, box.size)});
  require(bits >= 1 && bits <= 52, "bits must be from 1 to 52");
  double* data = in_place(points);
  const ReleaseIfLong release(points.size());
  PBO_DISPATCH(flip_gray)(data, rates.size(), rates.data(), bits, box, key);
}

auto call_hypermutate(const Doubles& population, const Integers& parents, const Doubles& sizes,
                      const Doubles& units, const Doubles& bounds, Key key) {
  const Box box = box_of(bounds);
  const Index count = parents.size();
  require_shape(sizes, "sizes", {count});
  require_shape(units, "units", {box.size});
  require_rows(parents, count_of(population, box.size));
  auto clones = matrix(count, box.size);
  double* out = clones.mutable_data();
  const ReleaseIfLong release(clones.size());
  PBO_DISPATCH(hypermutate)
  (population.data(), parents.data(), sizes.data(), count, units.data(), box, key, out);
  return clones;
}

auto call_levy_flight(const Doubles& nests, Index best, double scale, double exponent,
                      const Doubles& bounds, Key key) {
  const Box box = box_of(bounds);
  const Index count = count_of(nests, box.size);
  require(best >= 0 && best < count, "the best nest is not in the population");
  auto eggs = matrix(count, box.size);
  double* out = eggs.mutable_data();
  const ReleaseIfLong release(eggs.size());
  PBO_DISPATCH(levy_flight)(nests.data(), count, best, scale, exponent, box, key, out);
  return eggs;
}

void call_move_swarm(Output positions, Output velocities, const Doubles& points,
                     const Doubles& scores, double inertia, double cognitive, double social,
                     double differential, double max_speed, double straight_share, Index informants,
                     const Doubles& bounds, Key key) {
  const Box box = box_of(bounds);
  const auto bests = scored(points, scores, box.size);
  require_shape(positions, "positions", {bests.count, box.size});
  require_shape(velocities, "velocities", {bests.count, box.size});
  require(informants >= 0 && informants <= bests.count, "informants is out of range");
  const Flight flight{inertia,   cognitive,      social,    differential,
                      max_speed, straight_share, informants};
  double *x = in_place(positions), *v = in_place(velocities);
  const ReleaseIfLong release(positions.size());
  PBO_DISPATCH(move_swarm)(x, v, bests, flight, box, key);
}

py::tuple call_score(const Doubles& values, const Doubles& violations) {
  require_shape(values, "values", {kAnySize});
  const Index count = values.size();
  require(count > 0, "there are no values");
  if (violations.size()) require_shape(violations, "violations", {count});
  auto scores = matrix(count, 2);
  double* out = scores.mutable_data();
  const double* given = violations.size() ? violations.data() : nullptr;
  const Index best = PBO_DISPATCH(score)(values.data(), given, count, out);
  return py::make_tuple(scores, best, out[2 * best], out[2 * best + 1]);
}

Index call_replace(Output points, Output scores, const Doubles& new_points,
                   const Doubles& new_scores, const Integers& parents, bool on_ties) {
  const Index count = scored_count(points, scores, kAnySize), variables = points.shape(1);
  const auto candidates = scored(new_points, new_scores, variables);
  require_shape(parents, "parents", {candidates.count});
  require_rows(parents, count);
  const Scored<double> population{in_place(points), in_place(scores), count};
  const ReleaseIfLong release(new_points.size());
  return PBO_DISPATCH(replace)(population, candidates, parents.data(), variables, on_ties);
}

py::tuple call_survivors(const Doubles& points, const Doubles& scores, Index elite,
                         const Doubles& new_points, const Doubles& new_scores) {
  auto parents = scored(points, scores, kAnySize);
  const Index count = parents.count, variables = points.shape(1);
  const auto children = scored(new_points, new_scores, variables);
  require(count > 0 && elite >= 0 && elite <= count && elite + children.count >= count,
          "too few or too many individuals compete");
  parents.count = elite;
  auto kept_points = matrix(count, variables), kept_scores = matrix(count, 2);
  const Scored<double> kept{kept_points.mutable_data(), kept_scores.mutable_data(), count};
  {
    const ReleaseIfLong release(points.size());
    PBO_DISPATCH(survivors)(parents, children, variables, kept);
  }
  return py::make_tuple(kept_points, kept_scores);
}

}  // namespace
}  // namespace operators

void bind_operators(py::module_ module) {
  using namespace operators;
  const py::arg any, changed = py::arg().noconvert();
  module.def("scatter", &call_scatter);
  module.def("spin", &call_spin);
  module.def("recombine", &call_recombine);
  module.def("mutate", &call_mutate, changed, any, any, any, any);
  module.def("flip_gray", &call_flip_gray, changed, any, any, any, any);
  module.def("hypermutate", &call_hypermutate);
  module.def("levy_flight", &call_levy_flight);
  module.def("move_swarm", &call_move_swarm, changed, changed, any, any, any, any, any, any, any,
             any, any, any, any);
  module.def("score", &call_score);
  module.def("replace", &call_replace, changed, changed, any, any, any, any);
  module.def("survivors", &call_survivors);
}

}  // namespace pbo
