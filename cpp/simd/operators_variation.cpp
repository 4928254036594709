// The operators that make new points.
#include <algorithm>
#include <cmath>

#include "kernels/operators.hpp"
#include "simd/operators_scores.hpp"
#include "simd/random.hpp"

namespace pbo::operators {
namespace {

// Draws are made for this many genes at a time, whatever the length of a row.
constexpr Index kBlock = 256;

// NaN, which only an overflow can make here, goes to the lower bound.
PBO_INLINE double clip(double value, double lower, double upper) {
  const double raised = value > lower ? value : lower;
  return raised < upper ? raised : upper;
}

// Fills `out` with transform(draws), which gets one vector from each of `kStreams` streams.
template <unsigned kStreams, class Transform>
void draw(Key key, Index size, double* out, const Transform& transform) {
  alignas(64) double uniforms[kStreams][kBlock];
  for (Index first = 0; first < size; first += kBlock) {
    const Index count = std::min(kBlock, size - first), padded = round_up(count, kLanes);
    for (unsigned s = 0; s < kStreams; ++s) Stream(key, s).fill(first, padded, uniforms[s]);
    for (Index i = 0; i < padded; i += kLanes) {
      Vec draws[kStreams];
      for (unsigned s = 0; s < kStreams; ++s) draws[s] = Vec::load_aligned(uniforms[s] + i);
      transform(draws).store_aligned(uniforms[0] + i);
    }
    std::copy_n(uniforms[0], count, out + first);
  }
}

// Mutation jumps from one gene to the next by a geometric gap, log(uniform) times this, so that the
// genes left alone cost nothing.
double gap_per_log(double rate) { return rate < 1 ? 1 / std::log1p(-rate) : 0.0; }

Index best_informant(Scored<const double> bests, Index particle, Index informants, Stream picks) {
  Index best = particle;
  for (Index k = 0; k < informants; ++k) {
    const Index other = picks.below(bests.count, particle * informants + k);
    best = better(bests.scores + 2 * other, bests.scores + 2 * best) ? other : best;
  }
  return best;
}

}  // namespace

template <>
void scatter<kIsa>(Index count, Box box, Key key, double* points) {
  Stream(key, 0).fill(0, count * box.size, points);
  for (Index i = 0; i < count; ++i, points += box.size) {
    for (Index j = 0; j < box.size; ++j) {
      const double lower = box.lower[j], upper = box.upper[j];
      points[j] = clip(lower + points[j] * (upper - lower), lower, upper);
    }
  }
}

template <>
void recombine<kIsa>(const double* population, const Crossover& crossover, Index count, Box box,
                     Key key, double* children) {
  const Stream crossed(key, 0), weights(key, 1), chosen(key, 2);
  const double low = crossover.low, span = crossover.high - low, gene_rate = crossover.gene_rate;
  const Index size = box.size;
  // `children` holds each gene's weight until the gene itself is written.
  if (crossover.per_gene) {
    weights.fill(0, count * size, children);
    for (Index gene = 0; gene < count * size; ++gene) children[gene] = low + span * children[gene];
  }
  const Buffer draws(count * size);
  if (gene_rate < 1) {
    chosen.fill(0, count * size, draws.data());
  } else {
    std::fill_n(draws.data(), count * size, 0.0);
  }
  for (Index i = 0; i < count; ++i) {
    double* __restrict child = children + i * size;
    const double* base = population + crossover.base[i] * size;
    const double* toward = population + crossover.toward[i] * size;
    const double* from = population + crossover.from[i] * size;
    const double* draw = draws.data() + i * size;
    const double rate = crossed.uniform(i) < crossover.rates[i] ? gene_rate : 0.0;
    const auto cross = [&](const auto& weight_of) {
      for (Index j = 0; j < size; ++j) {
        const double weight = weight_of(j);
        const double step = (draw[j] < rate ? weight : 0.0) * (toward[j] - from[j]);
        child[j] = clip(base[j] + step, box.lower[j], box.upper[j]);
      }
    };
    if (crossover.per_gene) {
      cross([&](Index j) { return child[j]; });
    } else {
      cross([shared = low + span * weights.uniform(i)](Index) { return shared; });
    }
  }
}

template <>
void mutate<kIsa>(double* points, Index count, double rate, double reach, Box box, Key key) {
  if (!(rate > 0)) return;
  const Stream gaps(key, 0), sides(key, 1), lengths(key, 2);
  const double* const bounds[] = {box.upper, box.lower};
  const double per_log = gap_per_log(rate);
  const Index end = count * box.size;
  // The logarithms of a few mutations at a time are taken in vectors.
  constexpr Index kAhead = 16;
  alignas(64) double gap[kAhead], share[kAhead];
  for (Index first = 0, gene = 0;; first += kAhead) {
    gaps.fill(first, kAhead, gap);
    lengths.fill(first, kAhead, share);
    for (Index k = 0; k < kAhead; k += kLanes) {
      (xsimd::log(Vec::load_aligned(gap + k)) * per_log).store_aligned(gap + k);
      (1.0 - xsimd::exp(reach * xsimd::log(Vec::load_aligned(share + k)))).store_aligned(share + k);
    }
    for (Index k = 0; k < kAhead; ++k, ++gene) {
      if (!(gap[k] < double(end - gene))) return;
      gene += Index(gap[k]);
      const Index j = gene % box.size;
      const double step = share[k] * (bounds[sides.uniform(gene) < 0.5][j] - points[gene]);
      points[gene] = clip(points[gene] + step, box.lower[j], box.upper[j]);
    }
  }
}

template <>
void flip_gray<kIsa>(double* points, Index count, const double* rates, int bits, Box box, Key key) {
  const Stream gaps(key, 0), places(key, 1);
  const double top = double((std::int64_t(1) << bits) - 1);
  for (Index i = 0; i < count; ++i) {
    double* __restrict point = points + i * box.size;
    for (Index j = 0; j < box.size; ++j) {
      const double share = (point[j] - box.lower[j]) / (box.upper[j] - box.lower[j]);
      // Adding 2^52 rounds to a whole number.
      point[j] = (clip(share * top, 0.0, top) + 0x1p52) - 0x1p52;
    }
    const double per_log = gap_per_log(rates[i]);
    for (Index j = 0, first = i * box.size, jump = first; rates[i] > 0; ++j) {
      const double gap = std::log(gaps.uniform(jump++)) * per_log;
      if (!(gap < double(box.size - j))) break;
      j += Index(gap);
      // Flipping one bit of a Gray code flips that bit of the binary number and all below it.
      const std::int64_t flipped = (std::int64_t(2) << places.below(bits, first + j)) - 1;
      point[j] = double(std::int64_t(point[j]) ^ flipped);
    }
    for (Index j = 0; j < box.size; ++j) {
      const double lower = box.lower[j], upper = box.upper[j];
      point[j] = clip(lower + point[j] / top * (upper - lower), lower, upper);
    }
  }
}

template <>
void hypermutate<kIsa>(const double* population, const std::int64_t* parents, const double* sizes,
                       Index count, const double* units, Box box, Key key, double* clones) {
  draw<2>(key, count * box.size, clones, [](const Vec* u) { return normals(u[0], u[1]).first; });
  for (Index i = 0; i < count; ++i) {
    double* __restrict clone = clones + i * box.size;
    const double* parent = population + parents[i] * box.size;
    for (Index j = 0; j < box.size; ++j) {
      clone[j] = clip(parent[j] + sizes[i] * units[j] * clone[j], box.lower[j], box.upper[j]);
    }
  }
}

template <>
void levy_flight<kIsa>(const double* nests, Index count, Index best, double scale, double exponent,
                       Box box, Key key, double* eggs) {
  draw<4>(key, count * box.size, eggs, [power = -1 / exponent](const Vec* u) {
    const auto [numerator, denominator] = normals(u[0], u[1]);
    const Vec step = numerator * xsimd::exp(power * xsimd::log(xsimd::abs(denominator)));
    return step * normals(u[2], u[3]).first;
  });
  const double* leader = nests + best * box.size;
  for (Index i = 0; i < count; ++i) {
    double* __restrict egg = eggs + i * box.size;
    const double* nest = nests + i * box.size;
    for (Index j = 0; j < box.size; ++j) {
      egg[j] = clip(nest[j] + scale * egg[j] * (nest[j] - leader[j]), box.lower[j], box.upper[j]);
    }
  }
}

template <>
void move_swarm<kIsa>(double* positions, double* velocities, Scored<const double> bests,
                      const Flight& flight, Box box, Key key) {
  const Stream own(key, 0), social(key, 1), straight(key, 2), picks(key, 3), pairs(key, 4);
  const Index size = box.size, padded = round_up(size, 8);
  const Index leader = flight.informants == 0 ? best_of(bests.scores, bests.count) : 0;
  const Flight f = flight;
  const Buffer draws(2 * padded);
  double* const r1 = draws.data();
  double* const r2 = r1 + padded;
  for (Index i = 0; i < bests.count; ++i) {
    if (straight.uniform(i) < f.straight_share) {
      std::fill_n(r1, padded, own.uniform(i * size));
      std::fill_n(r2, padded, social.uniform(i * size));
    } else {
      own.fill(i * size, padded, r1);
      social.fill(i * size, padded, r2);
    }
    const Index informant = f.informants ? best_informant(bests, i, f.informants, picks) : leader;
    const double* guide = bests.points + informant * size;
    const double* best = bests.points + i * size;
    const double* toward = bests.points + pairs.below(bests.count, 2 * i) * size;
    const double* from = bests.points + pairs.below(bests.count, 2 * i + 1) * size;
    double* x = positions + i * size;
    double* v = velocities + i * size;
    // Two loops, since a compiler will not vectorise one that may overlap in so many ways.
    for (Index j = 0; j < size; ++j) {
      r1[j] = f.inertia * v[j] + f.cognitive * r1[j] * (best[j] - x[j]) +
              f.social * r2[j] * (guide[j] - x[j]) + f.differential * (toward[j] - from[j]);
    }
    for (Index j = 0; j < size; ++j) {
      const double lower = box.lower[j], upper = box.upper[j];
      const double limit = f.max_speed * (upper - lower);
      const double speed = clip(r1[j], -limit, limit), free = x[j] + speed;
      const double held = clip(free, lower, upper);
      x[j] = held;
      v[j] = held == free ? speed : 0.0;
    }
  }
}

}  // namespace pbo::operators
