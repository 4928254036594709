// Residual `output * length + row` belongs to that output and row. The rows that pad a line have
// no derivatives, so they only add harmless unknowns.
#include "simd/marquardt.hpp"

namespace pbo::network {
inline namespace PBO_ISA {
namespace {

using Rows = Tile<kTileRows>;

// The products of some rows of `left` with a strip of rows of `right`, summed over the lines.
PBO_INLINE Rows gram_tile(const double* left, const double* right, Index lines, Index length) {
  Rows tile;
  tile.add_products(left, length, 1, right, length, lines);
  return tile;
}

// place += tile * factors, entry by entry
PBO_INLINE void add_times(const Rows& tile, const double* factors, double* place) {
  PBO_UNROLL for (Index i = 0; i < kTileRows * kStrip; i += kStrip) {
    fma(tile.row[i / kStrip], Strip::load(factors + i), Strip::load(place + i)).store(place + i);
  }
}

}  // namespace

double ByRows::cost(const Network& net, const Data& data) {
  const double residuals = double(size(net, data));
  return 4 * forward_cost(net) * residuals +
         0.06 * residuals * residuals * double(net.layers[0].units);
}

ByRows::ByRows(const Network& net, const Data& data)
    : net_(net),
      passes_{{net, data, data.rows, net.outputs + 1}, {net, data, data.rows, net.outputs + 1}},
      length_(round_up(data.rows, kStrip)),
      gram_(size(net, data)),
      factor_(size(net, data)),
      input_gram_(length_ * length_),
      last_jacobian_(net.outputs * (net.layers.back().inputs + 1) * length_),
      vector_(net.outputs * length_),
      downhill_(net.weights) {
  for (Pass& pass : passes_) pass.load(0, data.rows);
  // The first layer's inputs are the data, the same at every step of every network.
  const double* x = passes_[0].feeding(0);
  for (Index column = 0; column < length_; column += kStrip) {
    for (Index row = 0; row < length_; row += kTileRows) {
      gram_tile(x + row, x + column, net.inputs + 1, length_)
          .store(input_gram_.data() + column * length_ + row * kStrip, kStrip);
    }
  }
}

// A layer at a time: loops this plain keep each tile in the registers.
void ByRows::fill_panel(Index p) {
  const Index length = length_, column = p * kStrip % length, column_set = p * kStrip / length;
  const Index last = net_.layers.size() - 1, last_lines = net_.layers[last].inputs + 1;
  const Pass& pass = passes_[current_];
  for (Index set = 0; set <= column_set; ++set) {
    const Index end = set == column_set ? column + kStrip : length;
    double* part = gram_.panel(p) + set * length * kStrip;
    // An output's last weights move no other output.
    const double* own = last_jacobian_.data() + set * last_lines * length;
    const Index lines = set == column_set ? last_lines : 0;
    for (Index row = 0; row < end; row += kTileRows)
      gram_tile(own + row, own + column, lines, length).store(part + row * kStrip, kStrip);
    for (Index l = 0; l < last; ++l) {
      const Layer& layer = net_.layers[l];
      const double *left = pass.deltas(l, set), *right = pass.deltas(l, column_set) + column,
                   *in = pass.feeding(l);
      const double* first_inputs = input_gram_.data() + column * length;
      for (Index row = 0; row < end; row += kTileRows) {
        double inputs[kTileRows * kStrip];
        if (l > 0) gram_tile(in + row, in + column, layer.inputs + 1, length).store(inputs, kStrip);
        add_times(gram_tile(left + row, right, layer.units, length),
                  l > 0 ? inputs : first_inputs + row * kStrip, part + row * kStrip);
      }
    }
  }
}

void ByRows::linearize(const double* weights) {
  if (weights == tried_) {
    current_ = 1 - current_;  // the accepted trial has made this forward pass already
  } else {
    passes_[current_].forward(weights);
    passes_[current_].measure();
  }
  tried_ = nullptr;
  Pass& pass = passes_[current_];
  const Index last = net_.layers.size() - 1;
  double* line = last_jacobian_.data();
  for (Index output = 0; output < net_.outputs; ++output) {
    pass.differentiate(weights, output);
    for (Index i = 0; i <= net_.layers[last].inputs; ++i, line += length_) {
      multiply_pointwise(pass.feeding(last) + i * length_,
                         pass.deltas(last, output) + output * length_, line, length_);
    }
  }
  const double cost = 0.03 * double(gram_.size() * gram_.size() * pass.lines().set_size);
  parallel_for(gram_.panels(), cost, [&](Index task) { fill_panel(gram_.panels() - 1 - task); });
}

const double* ByRows::downhill() {
  std::fill_n(downhill_.data(), net_.weights, 0.0);
  add_pullback(passes_[current_].residuals(), downhill_.data());
  return downhill_.data();
}

double ByRows::last_downhill() const {
  const double* column =
      last_jacobian_.data() + (net_.outputs * (net_.layers.back().inputs + 1) - 1) * length_;
  return dot(column, passes_[current_].residuals() + (net_.outputs - 1) * length_, length_);
}

// out += J' v, from the derivatives that linearize() has left.
void ByRows::add_pullback(const double* v, double* out) {
  const Pass& pass = passes_[current_];
  const Index length = length_, outputs = net_.outputs, set_step = pass.lines().set_size * length;
  const double* deltas = pass.deltas(0, 0);
  double* sums = pass.deltas(0, outputs);
  for (Index start = 0; start < set_step; start += length) {
    multiply_pointwise(deltas + start, v, sums + start, length);
    for (Index o = 1; o < outputs; ++o)
      add_pointwise(deltas + o * set_step + start, v + o * length, sums + start, length);
  }
  pass.add_gradient(nullptr, outputs, out);
}

// out += J direction
void ByRows::add_pushforward(const double* direction, double* out) {
  const Pass& pass = passes_[current_];
  for (std::size_t l = 0; l < net_.layers.size(); ++l) {
    const Layer& layer = net_.layers[l];
    double* moved = pass.deltas(l, net_.outputs);  // how each unit's sum moves
    multiply_lines(direction + layer.first_weight, layer.inputs + 1, 1, pass.feeding(l),
                   layer.inputs + 1, moved, layer.units, length_);
    for (Index output = 0; output < net_.outputs; ++output) {
      for (Index start = 0; start < layer.units * length_; start += length_) {
        add_pointwise(pass.deltas(l, output) + start, moved + start, out + output * length_,
                      length_);
      }
    }
  }
}

// With s = weights * decay / (decay + damping), the step is J' (JJ' + cI)^-1 (e + Js) - s.
void ByRows::solve(const double* weights, double decay, double damping, double* step) {
  const double shrink = decay / (decay + damping);
  for (Index i = 0; i < net_.weights; ++i) step[i] = shrink * weights[i];
  std::copy_n(passes_[current_].residuals(), net_.outputs * length_, vector_.data());
  if (decay > 0) add_pushforward(step, vector_.data());
  factor_.solve(vector_.data());
  for (Index i = 0; i < net_.weights; ++i) step[i] = -step[i];
  add_pullback(vector_.data(), step);
}

double ByRows::error(const double* weights) {
  Pass& trial = passes_[1 - current_];
  trial.forward(tried_ = weights);
  return trial.measure();
}

}  // namespace PBO_ISA
}  // namespace pbo::network
