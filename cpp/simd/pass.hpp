// One network's way through one block of rows.
//
// Rows lie in the vector lanes: every input, unit and derivative is a *line* with one value per
// row, padded with rows of weight 0 to a whole number of strips. A layer's lines are followed by a
// line of ones, which makes the bias an ordinary weight.
#pragma once

#include <vector>

#include "kernels/network.hpp"
#include "simd/tile.hpp"

namespace pbo::network {
inline namespace PBO_ISA {

// Which line is which.
struct Lines {
  // `delta_sets` is how many sets of derivatives are wanted side by side.
  Lines(const Network& net, Index delta_sets);

  std::vector<Index> feeding;  // the first line that feeds each layer; last, the outputs
  std::vector<Index> deltas;   // each layer's first derivative line, in set 0
  Index raw, targets, residuals, root_weight, set_size, count;
};

class Pass {
 public:
  struct Upcoming {
    const double *next, *end;
  };

  Pass(const Network& net, const Data& data, Index most_rows, Index delta_sets);

  // Does nothing if these rows are loaded already.
  void load(Index first, Index rows, const Scaling* scaling = nullptr);
  void forward(const double* weights);
  // Sets the residuals, (target - output) * root weight, and returns their sum of squares.
  double measure();
  // Derivatives of output `output` by each unit's sum, times the root weight, into that set.
  void differentiate(const double* weights, Index output);
  // Adds J' times the residuals, where J differentiates the outputs times the root weight.
  // Overwrites derivative set 0.
  void add_downhill(const double* weights, double* out);
  // Adds the derivatives by the weights that follow from one set. Only Gaussian units need
  // `widths`.
  void add_gradient(const double* widths, Index set, double* out) const;

  Index length() const { return length_; }
  const Lines& lines() const { return lines_; }
  double* line(Index index) const { return values_.data() + index * length_; }
  double* feeding(Index layer) const { return line(lines_.feeding[layer]); }
  double* outputs() const { return line(lines_.feeding.back()); }
  double* residuals() const { return line(lines_.residuals); }
  // After a load with scaling, when no row has a weight: NaN in a row that is not finite, else 0.
  double* bad_rows() const { return line(lines_.root_weight); }
  double* deltas(Index layer, Index set) const {
    return line(lines_.deltas[layer] + set * lines_.set_size);
  }

 private:
  void scale(const Scaling& scaling);
  void measure_distances();
  void backward(const double* weights, Index set);

  const Network& net_;
  const Data& data_;
  const Lines lines_;
  Buffer values_;
  Index first_ = -1, length_ = 0;
  Upcoming upcoming_{};
};

// out[u] = the sum over i of matrix[u * unit_step + i * input_step] * in[i], line by line.
void multiply_lines(const double* matrix, Index unit_step, Index input_step, const double* in,
                    Index inputs, double* out, Index units, Index length);

// Rough nanoseconds for one row's forward pass.
inline double forward_cost(const Network& net) {
  double cost = 0.05 * double(net.weights);
  for (const Layer& layer : net.layers) cost += 0.7 * double(layer.units);
  return cost;
}

}  // namespace PBO_ISA
}  // namespace pbo::network
