// Two ways to solve for a Levenberg-Marquardt step. Neither ever forms the Jacobian J.
//
// Both have the same members. After linearize(weights), downhill() is J'e for the residuals e,
// last_downhill() is its last entry, and solve() gives the step
// (J'J + (decay + damping) I)^-1 (J'e - decay * weights).
#pragma once

#include <array>

#include "simd/cholesky.hpp"
#include "simd/sweep.hpp"

namespace pbo::network {
inline namespace PBO_ISA {

// For more residuals than weights: J'J, added up over blocks of rows.
//
// A weight's column of J is (its unit's derivative) * (its input), so an entry of J'J is the dot
// product of (a product of two derivatives) with (a product of two inputs). Within one layer each
// product is symmetric by itself, which leaves half the work of a symmetric matrix product.
class ByWeights {
 public:
  // The part that depends on the network's shape alone.
  struct Plan {
    explicit Plan(const Network& net);

    // Lines to multiply in pairs; derivatives are summed over one set per output.
    struct Products {
      std::vector<std::array<Index, 2>> pairs;
      Index sets;
    };
    // The sums for two layers: (few, many), from `first` on.
    struct Part {
      Products few, many;
      Index first;
    };
    std::vector<Part> parts;
    std::vector<std::int32_t> source;  // for each place in a Triangle, which sum belongs there
    Index size, most_few = 0;

   private:
    void add_part(const Network& net, const Lines& lines, Index upper, Index lower);
  };

  ByWeights(const Network& net, const Data& data, const Plan& plan);
  static double cost(const Network& net, const Data& data);

  void linearize(const double* weights);
  const double* downhill();
  double last_downhill() const;
  bool factorize(double shift) { return factor_.factorize(gram_, shift); }
  void solve(const double* weights, double decay, double damping, double* step);
  double error(const double* weights);
  const Cholesky& factor() const { return factor_; }

 private:
  const Network& net_;
  const Plan& plan_;
  Sweep products_, errors_;
  Triangle gram_;
  Cholesky factor_;
  Buffer vector_;
  const double* sums_ = nullptr;
};

// For fewer residuals than weights: the smaller matrix JJ', which is the sum over the layers of
// (derivatives' Gram matrix) * (inputs' Gram matrix), entry by entry.
class ByRows {
 public:
  ByRows(const Network& net, const Data& data);
  static Index size(const Network& net, const Data& data) {
    return (net.outputs - 1) * round_up(data.rows, kStrip) + data.rows;
  }
  static double cost(const Network& net, const Data& data);

  void linearize(const double* weights);
  const double* downhill();
  double last_downhill() const;
  bool factorize(double shift) { return factor_.factorize(gram_, shift); }
  void solve(const double* weights, double decay, double damping, double* step);
  double error(const double* weights);
  const Cholesky& factor() const { return factor_; }

 private:
  void fill_panel(Index p);
  void add_pullback(const double* v, double* out);
  void add_pushforward(const double* direction, double* out);

  const Network& net_;
  Pass passes_[2];  // at the current weights, and at the last ones tried
  int current_ = 0;
  const double* tried_ = nullptr;
  Index length_;
  Triangle gram_;
  Cholesky factor_;
  // The last layer has few enough columns of J to form them, one set for each output.
  Buffer input_gram_, last_jacobian_, vector_, downhill_;
};

}  // namespace PBO_ISA
}  // namespace pbo::network
