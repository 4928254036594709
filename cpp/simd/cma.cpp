#include "kernels/cma.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "simd/cholesky.hpp"
#include "simd/fold.hpp"
#include "simd/operators_scores.hpp"
#include "simd/random.hpp"

namespace pbo::cma {
namespace {

void draw_normals(Key key, Index size, double* out) {
  constexpr Index kBlock = 256;
  const Index half = ceil_div(size, 2);
  alignas(64) double first[kBlock], second[kBlock];
  for (Index done = 0; done < half; done += kBlock) {
    const Index count = std::min(kBlock, half - done), padded = round_up(count, kLanes);
    Stream(key, 0).fill(done, padded, first);
    Stream(key, 1).fill(done, padded, second);
    for (Index i = 0; i < padded; i += kLanes) {
      const auto [a, b] = normals(Vec::load_aligned(first + i), Vec::load_aligned(second + i));
      a.store_aligned(first + i);
      b.store_aligned(second + i);
    }
    std::copy_n(first, count, out + done);
    std::copy_n(second, std::min(count, size - half - done), out + half + done);
  }
}

// Calls store(row, strip) for each of the `rows` rows of left * right, where right is one strip
// wide and `inner` long.
template <class Store>
void multiply(const double* left, Index inner_step, Index row_step, Index rows, const double* right,
              Index inner, const Store& store) {
  for (Index i = 0; i < rows; i += kTileRows) {
    with_count<kTileRows>(rows - i, [&](auto count) {
      Tile<decltype(count)::value> tile;
      tile.add_products(left + i * row_step, inner_step, row_step, right, kStrip, inner);
      alignas(64) double strips[kTileRows][kStrip];
      tile.store(strips[0], kStrip);
      for (Index r = 0; r < count; ++r) store(i + r, strips[r]);
    });
  }
}

// Rounding can leave the correlations just short of positive definite, which a shift mends.
bool factorize(const double* correlations, Cholesky& factor) {
  const Index size = factor.size();
  for (double shift = 1e-15; shift < 1; shift *= 100) {
    for (Index p = 0; p < factor.panels(); ++p) {
      const Index first = p * kStrip, width = std::min(kStrip, size - first);
      std::fill_n(factor.panel(p), factor.rows(p) * kStrip, 0.0);
      for (Index i = 0; i < first + width; ++i)
        std::copy_n(correlations + i * size + first, width, factor.panel(p) + i * kStrip);
    }
    if (factor.factorize(factor, shift)) return true;
  }
  return false;
}

bool correlate(const double* correlations, Draws draws, Index size) {
  Cholesky factor(size);
  if (!factorize(correlations, factor)) return false;
  factor.complete_panels();
  for (Index p = 0; p < factor.panels(); ++p) {
    const Index first = p * kStrip, width = std::min(kStrip, size - first);
    multiply(draws.normals, 1, size, draws.count, factor.panel(p), first + width,
             [&](Index i, const double* strip) {
               std::copy_n(strip, width, draws.steps + i * size + first);
             });
  }
  return true;
}

// Each point's weight in the mean, and in the covariance.
void weigh(Draws draws, Index size, const double* scores, const double* by_rank, double* in_mean,
           double* in_covariance) {
  std::vector<Index> order(draws.count);
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](Index a, Index b) {
    const double *first = scores + 2 * a, *second = scores + 2 * b;
    return better(first, second) | (!better(second, first) & (a < b));
  });
  for (Index rank = 0; rank < draws.count; ++rank) {
    const Index i = order[rank];
    const double weight = by_rank[rank], *normal = draws.normals + i * size;
    in_mean[i] = std::max(weight, 0.0);
    in_covariance[i] = weight >= 0 ? weight : weight * double(size) / dot(normal, normal, size);
  }
}

void weighted_sum(const double* rows, const double* weights, Index count, Index size,
                  double* __restrict sum) {
  std::fill_n(sum, size, 0.0);
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; j < size; ++j) sum[j] += weights[i] * rows[i * size + j];
  }
}

// The covariance's new value is kept * old + rank_one * path path' + rank_mu * sum(w step step').
struct Update {
  double kept, rank_one, rank_mu;
  const double *path, *weights;
};

void find_variances(const Update& update, Draws draws, Index size, double* __restrict variances) {
  for (Index j = 0; j < size; ++j)
    variances[j] = update.kept + update.rank_one * update.path[j] * update.path[j];
  for (Index i = 0; i < draws.count; ++i) {
    const double weight = update.rank_mu * update.weights[i], *step = draws.steps + i * size;
    for (Index j = 0; j < size; ++j) variances[j] += weight * step[j] * step[j];
  }
}

// Only the upper triangle is kept up to date. `shrink` brings the diagonal back to 1.
void update_correlations(const Update& update, Draws draws, Index size, const double* shrink,
                         double* correlations) {
  const Buffer weighted(draws.count * kStrip);
  for (Index first = 0; first < size; first += kStrip) {
    const Index width = std::min(kStrip, size - first);
    std::fill_n(weighted.data(), draws.count * kStrip, 0.0);
    for (Index i = 0; i < draws.count; ++i) {
      const double weight = update.rank_mu * update.weights[i];
      const double* step = draws.steps + i * size + first;
      for (Index j = 0; j < width; ++j) weighted.data()[i * kStrip + j] = weight * step[j];
    }
    multiply(draws.steps, size, 1, first + width, weighted.data(), draws.count,
             [&](Index i, const double* sums) {
               double* __restrict row = correlations + i * size + first;
               const double kept = update.kept, along = update.rank_one * update.path[i];
               const double own = shrink[i], *path = update.path + first, *other = shrink + first;
               for (Index j = 0; j < width; ++j)
                 row[j] = (kept * row[j] + along * path[j] + sums[j]) * (own * other[j]);
             });
  }
}

void follow(double* path, const double* move, double rate, double push, Index size) {
  for (Index j = 0; j < size; ++j) path[j] = (1 - rate) * path[j] + push * move[j];
}

}  // namespace

template <>
void sample<kIsa>(const Distribution& distribution, Draws draws, Box box, Key key, double* points) {
  const Index size = box.size;
  draw_normals(key, draws.count * size, draws.normals);
  if (!distribution.correlations || !correlate(distribution.correlations, draws, size))
    std::copy_n(draws.normals, draws.count * size, draws.steps);
  for (Index i = 0; i < draws.count; ++i) {
    for (Index j = 0; j < size; ++j) {
      points[i * size + j] =
          distribution.mean[j] + distribution.deviations[j] * draws.steps[i * size + j];
    }
  }
  fold(points, draws.count, box);
}

template <>
void adapt<kIsa>(const Distribution& d, Draws draws, const double* scores, const double* weights,
                 const Rates& rates, Box box) {
  const Index size = box.size, count = draws.count;
  const double n = double(size);
  const Buffer memory(2 * count + 2 * size);
  double *in_mean = memory.data(), *in_covariance = in_mean + count;
  double *move = in_covariance + count, *shrink = move + size;
  weigh(draws, size, scores, weights, in_mean, in_covariance);

  // Steps that keep their direction should be longer, and steps that cancel shorter.
  weighted_sum(draws.normals, in_mean, count, size, move);
  const double c_s = rates.step_path, c_c = rates.shape_path;
  follow(d.step_path, move, c_s, std::sqrt(c_s * (2 - c_s) * rates.parents), size);
  const double expected = std::sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n));
  const double length = std::sqrt(dot(d.step_path, d.step_path, size)) / expected;
  const double growth = std::exp(std::min(1.0, rates.step_size * (length - 1)));

  // The shape path waits while the step size is far too small, lest it stretch the covariance.
  weighted_sum(draws.steps, in_mean, count, size, move);
  for (Index j = 0; j < size; ++j) d.mean[j] += d.deviations[j] * move[j];
  const bool stalls = length >= 1.4 + 2 / (n + 1);
  follow(d.shape_path, move, c_c, stalls ? 0 : std::sqrt(c_c * (2 - c_c) * rates.parents), size);
  const double kept = 1 - rates.rank_one * (1 - stalls * c_c * (2 - c_c)) -
                      rates.rank_mu * std::accumulate(weights, weights + count, 0.0);
  const Update update{kept, rates.rank_one, rates.rank_mu, d.shape_path, in_covariance};
  find_variances(update, draws, size, shrink);
  for (Index j = 0; j < size; ++j) shrink[j] = 1 / std::sqrt(std::max(shrink[j], 1e-12));
  if (d.correlations) update_correlations(update, draws, size, shrink, d.correlations);
  for (Index j = 0; j < size; ++j) {
    const double wanted = std::max(d.deviations[j] * growth / shrink[j], d.least_deviations[j]);
    d.deviations[j] = std::min(wanted, (box.upper[j] - box.lower[j]) / 4);
    d.shape_path[j] *= shrink[j];
  }
}

}  // namespace pbo::cma
