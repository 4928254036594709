#include "simd/pass.hpp"

#include "simd/math.hpp"

namespace pbo::network {
inline namespace PBO_ISA {
namespace {

constexpr Index kFewInputs = 20;

template <class Function>
PBO_INLINE void transform(double* values, Index count, const Function& function) {
  for (Index i = 0; i < count; i += kStrip) function(Strip::load(values + i)).store(values + i);
}

// Calls body with the activation as a function of a strip.
template <class Body>
void with_activation(Activation activation, const Body& body) {
  using In = const Strip&;
  switch (activation) {
    case Activation::tanh:
      return body([](In z) { return tanh(z); });
    case Activation::logistic:
      return body([](In z) { return fma(tanh(z * 0.5), 0.5, 0.5); });
    case Activation::gaussian:
      return body([](In z) { return exp(z); });
    case Activation::relu:
      return body([](In z) { return max(z, 0.0); });
    case Activation::identity:
      return;
  }
}

// Rows that will be wanted next. Asking for them a little at a time hides the wait for memory.
PBO_INLINE void fetch(Pass::Upcoming& rows) {
#ifdef __GNUC__
  if (rows.end - rows.next < 32) return;
  PBO_UNROLL for (int line = 0; line < 4; ++line) __builtin_prefetch(rows.next + 8 * line, 0, 2);
  rows.next += 32;
#endif
}

// A layer with few inputs, two units at a time. The activation waits on its division, and the next
// units' sums are made meanwhile.
template <class Function>
PBO_NOINLINE void narrow_layer(const Layer& layer, const double* weights, const double* in,
                               double* out, Index length, Pass::Upcoming& upcoming,
                               const Function& function) {
  const Index inputs = layer.inputs + 1, units = layer.units;
  Pass::Upcoming rows = upcoming;
  for (Index u = 0; u < units; u += 2) {
    with_count<2>(units - u, [&](auto count) {
      for (Index i = 0; i < length; i += kStrip) {
        Tile<decltype(count)::value> tile;
        tile.add_products(weights + u * inputs, 1, inputs, in + i, length, inputs);
        fetch(rows);
        PBO_UNROLL for (Strip& sums : tile.row) sums = function(sums);
        tile.store(out + u * length + i, length);
      }
    });
  }
  upcoming = rows;
}

// Multiplies derivatives by the activation's slope, which is a function of the unit's value.
void apply_slope(Activation activation, const double* values, double* deltas, Index count) {
  const auto each = [&](const auto& times_slope) {
    for (Index i = 0; i < count; i += kStrip) {
      times_slope(Strip::load(values + i), Strip::load(deltas + i)).store(deltas + i);
    }
  };
  using In = const Strip&;
  switch (activation) {
    case Activation::tanh:
      return each([](In a, In d) { return d * fnma(a, a, Strip(1.0)); });
    case Activation::logistic:
      return each([](In a, In d) { return d * fnma(a, a, a); });
    case Activation::gaussian:
      return each([](In a, In d) { return d * a; });
    case Activation::relu:
      return each([](In a, In d) { return if_at_most(a, 0.0, 0.0, d); });
    case Activation::identity:
      return;
  }
}

// Turns (rows, columns) into `columns` lines, padded with zeros.
void transpose(const double* from, Index rows, Index columns, double* to, Index length) {
  const Index whole = columns >= kLanes ? rows / kLanes * kLanes : 0;
  for (Index row = 0; row < whole; row += kLanes) {
    for (Index next = 0; next < columns; next += kLanes) {
      const Index column = std::min(next, columns - kLanes);
      Vec square[kLanes];
      PBO_UNROLL for (Index i = 0; i < kLanes; ++i) {
        square[i] = Vec::load_unaligned(from + (row + i) * columns + column);
      }
      transpose_square(square);
      PBO_UNROLL for (Index i = 0; i < kLanes; ++i) {
        square[i].store_unaligned(to + (column + i) * length + row);
      }
    }
  }
  for (Index column = 0; column < columns; ++column) {
    double* line = to + column * length;
    if (columns == 1) {
      std::copy_n(from, rows, line);
    } else {
      for (Index row = whole; row < rows; ++row) line[row] = from[row * columns + column];
    }
    std::fill(line + rows, line + length, 0.0);
  }
}

}  // namespace

void multiply_lines(const double* matrix, Index unit_step, Index input_step, const double* in,
                    Index inputs, double* out, Index units, Index length) {
  for (Index u = 0; u < units; u += kTileRows) {
    with_count<kTileRows>(units - u, [&](auto count) {
      for (Index i = 0; i < length; i += kStrip) {
        Tile<decltype(count)::value> tile;
        tile.add_products(matrix + u * unit_step, input_step, unit_step, in + i, length, inputs);
        tile.store(out + u * length + i, length);
      }
    });
  }
}

Lines::Lines(const Network& net, Index delta_sets) : count(0) {
  const auto take = [&](Index lines) { return (count += lines) - lines; };
  feeding.reserve(net.layers.size() + 1);
  for (const Layer& layer : net.layers) feeding.push_back(take(layer.inputs + 1));
  feeding.push_back(take(net.outputs));
  raw = net.centers ? take(net.inputs) : feeding[0];
  targets = take(net.outputs);
  residuals = take(net.outputs);
  root_weight = take(1);
  const Index first_delta = count;
  for (const Layer& layer : net.layers) deltas.push_back(take(layer.units));
  set_size = count - first_delta;
  count = first_delta + delta_sets * set_size;
}

Pass::Pass(const Network& net, const Data& data, Index most_rows, Index delta_sets)
    : net_(net),
      data_(data),
      lines_(net, delta_sets),
      values_(lines_.count * round_up(most_rows, kStrip)) {}

void Pass::load(Index first, Index rows, const Scaling* scaling) {
  if (first == first_) return;
  first_ = first;
  if (length_ != round_up(rows, kStrip)) {
    length_ = round_up(rows, kStrip);
    for (std::size_t l = 0; l < net_.layers.size(); ++l) {
      std::fill_n(feeding(l) + net_.layers[l].inputs * length_, length_, 1.0);
    }
  }
  transpose(data_.x + first * net_.inputs, rows, net_.inputs, line(lines_.raw), length_);
  upcoming_ = {data_.x + (first + rows) * net_.inputs,
               data_.x + std::min(first + 2 * rows, data_.rows) * net_.inputs};
  if (scaling) scale(*scaling);
  if (net_.centers) measure_distances();
  if (!data_.y) return;
  transpose(data_.y + first * net_.outputs, rows, net_.outputs, line(lines_.targets), length_);
  double* root = line(lines_.root_weight);
  if (data_.weight) {
    transpose(data_.weight + first, rows, 1, root, length_);
    transform(root, length_, [](const auto& weight) { return sqrt(weight); });
  } else {
    std::fill(std::fill_n(root, rows, 1.0), root + length_, 0.0);
  }
}

void Pass::scale(const Scaling& scaling) {
  double *raw = line(lines_.raw), *flags = bad_rows();
  const Index length = length_, inputs = net_.inputs;
  for (Index i = 0; i < length; i += kStrip) {
    Strip flag(0.0);
    for (Index input = 0; input < inputs; ++input) {
      const Strip values = Strip::load(raw + input * length + i);
      // Zero times a number is zero, but zero times infinity or NaN is NaN.
      flag = fma(values, 0.0, flag);
      ((values - scaling.x_offset[input]) * scaling.x_gain[input]).store(raw + input * length + i);
    }
    flag.store(flags + i);
  }
}

void Pass::measure_distances() {
  for (Index unit = 0; unit < net_.layers[0].units; ++unit) {
    const double* center = net_.centers + unit * net_.inputs;
    for (Index i = 0; i < length_; i += kStrip) {
      Strip sum(0.0);
      for (Index input = 0; input < net_.inputs; ++input) {
        const Strip gap = Strip::load(line(lines_.raw + input) + i) - center[input];
        sum = fma(gap, gap, sum);
      }
      sum.store(feeding(0) + unit * length_ + i);
    }
  }
}

void Pass::forward(const double* weights) {
  const Index length = length_;
  for (std::size_t l = 0; l < net_.layers.size(); ++l) {
    const Layer& layer = net_.layers[l];
    const double *own = weights + layer.first_weight, *in = feeding(l);
    double* out = feeding(l + 1);
    if (layer.activation == Activation::gaussian) {
      for (Index unit = 0; unit < layer.units; ++unit) {
        const Strip factor(-0.5 / (own[unit] * own[unit]));
        for (Index i = unit * length; i < (unit + 1) * length; i += kStrip) {
          (Strip::load(in + i) * factor).store(out + i);
        }
      }
    } else if (layer.inputs <= kFewInputs && layer.activation != Activation::identity) {
      with_activation(layer.activation, [&](const auto& function) {
        narrow_layer(layer, own, in, out, length, upcoming_, function);
      });
      continue;
    } else {
      multiply_lines(own, layer.inputs + 1, 1, in, layer.inputs + 1, out, layer.units, length);
    }
    with_activation(layer.activation,
                    [&](const auto& function) { transform(out, layer.units * length, function); });
  }
}

double Pass::measure() {
  const double *targets = line(lines_.targets), *root = line(lines_.root_weight),
               *values = outputs();
  double* out = residuals();
  const Index length = length_;
  Strip sum(0.0);
  for (Index start = 0; start < net_.outputs * length; start += length) {
    for (Index i = start; i < start + length; i += kStrip) {
      const Strip residual =
          (Strip::load(targets + i) - Strip::load(values + i)) * Strip::load(root + i - start);
      residual.store(out + i);
      sum = fma(residual, residual, sum);
    }
  }
  return xsimd::reduce_add(sum.fold());
}

// Starts from derivatives by the outputs, in the last layer's lines of the set.
void Pass::backward(const double* weights, Index set) {
  for (Index l = Index(net_.layers.size()) - 1; l >= 0; --l) {
    const Layer& layer = net_.layers[l];
    apply_slope(layer.activation, feeding(l + 1), deltas(l, set), layer.units * length_);
    if (l == 0) break;
    multiply_lines(weights + layer.first_weight, 1, layer.inputs + 1, deltas(l, set), layer.units,
                   deltas(l - 1, set), layer.inputs, length_);
  }
}

void Pass::differentiate(const double* weights, Index output) {
  double* top = deltas(net_.layers.size() - 1, output);
  if (net_.outputs > 1) std::fill_n(top, net_.outputs * length_, 0.0);
  std::copy_n(line(lines_.root_weight), length_, top + output * length_);
  backward(weights, output);
}

void Pass::add_downhill(const double* weights, double* out) {
  double* top = deltas(net_.layers.size() - 1, 0);
  for (Index start = 0; start < net_.outputs * length_; start += length_) {
    multiply_pointwise(residuals() + start, line(lines_.root_weight), top + start, length_);
  }
  backward(weights, 0);
  add_gradient(weights, 0, out);
}

void Pass::add_gradient(const double* widths, Index set, double* out) const {
  for (std::size_t l = 0; l < net_.layers.size(); ++l) {
    const Layer& layer = net_.layers[l];
    if (layer.activation != Activation::gaussian) {
      add_dots(deltas(l, set), layer.units, feeding(l), layer.inputs + 1, length_,
               out + layer.first_weight, layer.inputs + 1);
      continue;
    }
    for (Index unit = 0; unit < layer.units; ++unit) {
      const double sum = dot(deltas(l, set) + unit * length_, feeding(l) + unit * length_, length_);
      out[unit] += sum / (widths[unit] * widths[unit] * widths[unit]);
    }
  }
}

}  // namespace PBO_ISA
}  // namespace pbo::network
