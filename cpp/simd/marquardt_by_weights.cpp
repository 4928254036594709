#include "simd/marquardt.hpp"

namespace pbo::network {
inline namespace PBO_ISA {
namespace {

using Products = ByWeights::Plan::Products;

// Longer blocks than usual spread the cost of adding across the lanes at the end of each dot.
constexpr Index kLongBlockRows = 192;
// The larger family of products is formed this many lines at a time, in the first-level cache.
constexpr Index kLinesAtOnce = 12;

// All pairs of a line from one range with a line from another, or half of them if it is the same.
struct Pairing {
  Index first, count, other_first, other_count;

  bool same() const { return first == other_first; }
  Index index(Index i, Index j) const {
    if (!same()) return i * other_count + j;
    return std::max(i, j) * (std::max(i, j) + 1) / 2 + std::min(i, j);
  }
  Products products(Index sets) const {
    Products out{{}, sets};
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j < (same() ? i + 1 : other_count); ++j) {
        out.pairs.push_back({first + i, other_first + j});
      }
    }
    return out;
  }
};

void form(const Pass& pass, const Products& products, Index first, Index count, double* out) {
  const Index length = pass.length(), set_step = pass.lines().set_size * length;
  for (Index p = first; p < first + count; ++p, out += length) {
    const double *a = pass.line(products.pairs[p][0]), *b = pass.line(products.pairs[p][1]);
    multiply_pointwise(a, b, out, length);
    for (Index set = 1; set < products.sets; ++set)
      add_pointwise(a + set * set_step, b + set * set_step, out, length);
  }
}

void add_part(const Pass& pass, const ByWeights::Plan::Part& part, double* scratch, double* sums) {
  const Index few = part.few.pairs.size(), many = part.many.pairs.size(), length = pass.length();
  double* few_lines = scratch + kLinesAtOnce * length;
  form(pass, part.few, 0, few, few_lines);
  for (Index first = 0; first < many; first += kLinesAtOnce) {
    const Index count = std::min(kLinesAtOnce, many - first);
    form(pass, part.many, first, count, scratch);
    add_dots(few_lines, few, scratch, count, length, sums + part.first + first * few, count);
  }
}

}  // namespace

// The sums start with J'e and a zero, for the places in a Triangle that are not in the matrix.
ByWeights::Plan::Plan(const Network& net)
    : source(Triangle::doubles(net.weights), std::int32_t(net.weights)), size(net.weights + 1) {
  const Lines lines(net, net.outputs);
  for (std::size_t upper = 0; upper < net.layers.size(); ++upper) {
    for (std::size_t lower = upper; lower < net.layers.size(); ++lower)
      add_part(net, lines, upper, lower);
  }
}

void ByWeights::Plan::add_part(const Network& net, const Lines& lines, Index upper, Index lower) {
  const Layer &a = net.layers[upper], &b = net.layers[lower];
  const Pairing units{lines.deltas[upper], a.units, lines.deltas[lower], b.units};
  const Pairing inputs{lines.feeding[upper], a.inputs + 1, lines.feeding[lower], b.inputs + 1};
  Part part{units.products(net.outputs), inputs.products(1), size};
  const bool swapped = part.few.pairs.size() > part.many.pairs.size();
  if (swapped) std::swap(part.few, part.many);
  const Index few = part.few.pairs.size(), many = part.many.pairs.size();
  // Sums are stored in the order that they are made: (few, kLinesAtOnce) at a time.
  const auto place = [&](Index f, Index m) {
    const Index first = m / kLinesAtOnce * kLinesAtOnce;
    return size + first * few + f * std::min(kLinesAtOnce, many - first) + m - first;
  };
  Index row = a.first_weight;
  for (Index h = 0; h < a.units; ++h) {
    for (Index i = 0; i <= a.inputs; ++i, ++row) {
      for (Index g = upper == lower ? h : 0; g < b.units; ++g) {
        const Index by_units = units.index(h, g), start = b.first_weight + g * (b.inputs + 1);
        for (Index j = std::max<Index>(row - start, 0); j <= b.inputs; ++j) {
          const Index by_inputs = inputs.index(i, j);
          source[Triangle::position(row, start + j)] =
              std::int32_t(swapped ? place(by_inputs, by_units) : place(by_units, by_inputs));
        }
      }
    }
  }
  size += few * many;
  most_few = std::max(most_few, few);
  parts.push_back(std::move(part));
}

double ByWeights::cost(const Network& net, const Data& data) {
  const double size = double(net.weights);
  return double(data.rows) * (3 * forward_cost(net) + 0.018 * size * size);
}

ByWeights::ByWeights(const Network& net, const Data& data, const Plan& plan)
    : net_(net),
      plan_(plan),
      products_(net, data, plan.size, cost(net, data), net.outputs, kLongBlockRows),
      errors_(net, data, 1, forward_cost(net) * double(data.rows), 0),
      gram_(net.weights),
      factor_(net.weights),
      vector_(net.weights + kStrip) {}

void ByWeights::linearize(const double* weights) {
  sums_ = products_.sum([&](Pass& pass, double* sums) {
    stop_if_asked();
    pass.forward(weights);
    pass.measure();
    pass.add_downhill(weights, sums);
    for (Index output = 0; output < net_.outputs; ++output) pass.differentiate(weights, output);
    const Buffer scratch((kLinesAtOnce + plan_.most_few) * pass.length());
    for (const Plan::Part& part : plan_.parts) add_part(pass, part, scratch.data(), sums);
  });
  double* values = gram_.panel(0);
  for (std::size_t i = 0; i < plan_.source.size(); ++i) values[i] = sums_[plan_.source[i]];
}

const double* ByWeights::downhill() { return sums_; }
double ByWeights::last_downhill() const { return sums_[net_.weights - 1]; }

void ByWeights::solve(const double* weights, double decay, double, double* step) {
  for (Index i = 0; i < net_.weights; ++i) vector_.data()[i] = sums_[i] - decay * weights[i];
  factor_.solve(vector_.data());
  std::copy_n(vector_.data(), net_.weights, step);
}

double ByWeights::error(const double* weights) {
  return *errors_.sum([&](Pass& pass, double* sum) {
    pass.forward(weights);
    *sum += pass.measure();
  });
}

}  // namespace PBO_ISA
}  // namespace pbo::network
