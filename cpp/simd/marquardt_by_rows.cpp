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

}  // namespace

double ByRows::cost(const Network& net, const Data& data) {
  const double residuals = double(size(net, data));
  return 4 * forward_cost(net) * residuals +
         0.06 * residuals * residuals * double(net.layers[0].units);
}

ByRows::ByRows(const Network& net, const Data& data)
    : net_(net),
      pass_(net, data, data.rows, net.outputs + 1),
      trial_(net, data, data.rows, 0),
      length_(round_up(data.rows, kStrip)),
      gram_(size(net, data)),
      factor_(size(net, data)),
      input_gram_(length_ * length_),
      vector_(net.outputs * length_),
      downhill_(net.weights) {
  pass_.load(0, data.rows);
  trial_.load(0, data.rows);
  // The first layer's inputs are the data, the same at every step of every network.
  const double* x = pass_.feeding(0);
  for (Index column = 0; column < length_; column += kStrip) {
    for (Index row = 0; row < length_; row += kTileRows) {
      gram_tile(x + row, x + column, net.inputs + 1, length_)
          .store(input_gram_.data() + column * length_ + row * kStrip, kStrip);
    }
  }
}

void ByRows::fill_panel(Index p) {
  const Index length = length_, column = p * kStrip % length, column_set = p * kStrip / length;
  for (std::size_t l = 0; l < net_.layers.size(); ++l) {
    const Layer& layer = net_.layers[l];
    const double *in = pass_.feeding(l), *right = pass_.deltas(l, column_set) + column;
    double* place = gram_.panel(p);
    for (Index set = 0; set <= column_set; ++set) {
      const double* left = pass_.deltas(l, set);
      const Index end = set == column_set ? column + kStrip : length;
      for (Index row = 0; row < end; row += kTileRows, place += kTileRows * kStrip) {
        double own[kTileRows * kStrip];
        const double* inputs = input_gram_.data() + column * length + row * kStrip;
        if (l > 0) gram_tile(in + row, in + column, layer.inputs + 1, length).store(own, kStrip);
        const Rows tile = gram_tile(left + row, right, layer.units, length);
        PBO_UNROLL for (int r = 0; r < kTileRows; ++r) {
          double* to = place + r * kStrip;
          if (l == 0) {
            (tile.row[r] * Strip::load(inputs + r * kStrip)).store(to);
          } else {
            fma(tile.row[r], Strip::load(own + r * kStrip), Strip::load(to)).store(to);
          }
        }
      }
    }
  }
}

const double* ByRows::linearize(const double* weights) {
  pass_.forward(weights);
  pass_.measure();
  for (Index output = 0; output < net_.outputs; ++output) pass_.differentiate(weights, output);
  const double cost = 0.03 * double(gram_.size() * gram_.size() * pass_.lines().set_size);
  parallel_for(gram_.panels(), cost, [&](Index task) { fill_panel(gram_.panels() - 1 - task); });
  std::fill_n(downhill_.data(), net_.weights, 0.0);
  pass_.add_pullback(weights, pass_.residuals(), net_.outputs, downhill_.data());
  return downhill_.data();
}

bool ByRows::factorize(double diagonal) {
  std::copy_n(gram_.panel(0), Triangle::doubles(gram_.size()), factor_.panel(0));
  for (Index i = 0; i < gram_.size(); ++i) factor_.at(i, i) += diagonal;
  return factor_.factorize();
}

// out += scale * J direction
void ByRows::add_pushforward(const double* direction, double scale, double* out) {
  for (std::size_t l = 0; l < net_.layers.size(); ++l) {
    const Layer& layer = net_.layers[l];
    double* moved = pass_.deltas(l, net_.outputs);  // how each unit's sum moves
    multiply_lines(direction + layer.first_weight, layer.inputs + 1, 1, pass_.feeding(l),
                   layer.inputs + 1, moved, layer.units, length_);
    for (Index output = 0; output < net_.outputs; ++output) {
      const double* deltas = pass_.deltas(l, output);
      for (Index i = 0; i < length_; i += kStrip) {
        Strip sum(0.0);
        for (Index k = i; k < layer.units * length_; k += length_) {
          sum = fma(Strip::load(deltas + k), Strip::load(moved + k), sum);
        }
        double* to = out + output * length_ + i;
        fma(sum, Strip(scale), Strip::load(to)).store(to);
      }
    }
  }
}

// With s = weights * decay / (decay + damping), the step is J' (JJ' + cI)^-1 (e + Js) - s.
void ByRows::solve(const double* weights, double decay, double damping, double* step) {
  const double shrink = decay / (decay + damping);
  std::copy_n(pass_.residuals(), net_.outputs * length_, vector_.data());
  if (decay > 0) add_pushforward(weights, shrink, vector_.data());
  factor_.solve(vector_.data());
  for (Index i = 0; i < net_.weights; ++i) step[i] = -shrink * weights[i];
  pass_.add_pullback(weights, vector_.data(), net_.outputs, step);
}

double ByRows::error(const double* weights) {
  trial_.forward(weights);
  return trial_.measure();
}

}  // namespace PBO_ISA
}  // namespace pbo::network
