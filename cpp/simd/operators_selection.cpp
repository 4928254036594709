// The operators that choose among points.
#include <algorithm>
#include <limits>
#include <memory>

#include "kernels/operators.hpp"
#include "simd/operators_scores.hpp"
#include "simd/random.hpp"

namespace pbo::operators {
namespace {

void copy_row(Scored<const double> from, Index source, Scored<double> to, Index target,
              Index variables) {
  const double* point = from.points + source * variables;
  std::copy(point, point + variables, to.points + target * variables);
  to.scores[2 * target] = from.scores[2 * source];
  to.scores[2 * target + 1] = from.scores[2 * source + 1];
}

// A stable merge sort without branches on the scores. Unlike std::sort, it also stays inside its
// arrays when a score is NaN. Returns whichever of the two arrays holds the result.
Index* sort_by_score(Index* order, Index* spare, Index count, const double* scores) {
  for (Index run = 1; run < count; run *= 2, std::swap(order, spare)) {
    for (Index start = 0; start < count; start += 2 * run) {
      const Index middle = std::min(start + run, count), end = std::min(middle + run, count);
      Index left = start, right = middle, out = start;
      while (left < middle && right < end) {
        const Index a = order[left], b = order[right];
        const Index take_right = better(scores + 2 * b, scores + 2 * a);
        spare[out++] = a + (b - a) * take_right;
        right += take_right;
        left += 1 - take_right;
      }
      while (left < middle) spare[out++] = order[left++];
      while (right < end) spare[out++] = order[right++];
    }
  }
  return order;
}

}  // namespace

template <>
void spin<kIsa>(const double* wheel, Index size, Index rows, Index count, bool ordered, Key key,
                std::int64_t* picks) {
  const Index draws = rows * count;
  const Buffer buffer(draws);
  double* const marks = buffer.data();
  Stream(key, 0).fill(0, draws, marks);
  for (Index i = 0; i < draws; ++i) marks[i] *= wheel[size - 1];
  // All the binary searches advance together, so that none waits for its last step.
  std::fill_n(picks, draws, 0);
  for (Index left = size; left > 1; left -= left / 2) {
    const Index half = left / 2;
    for (Index i = 0; i < draws; ++i) picks[i] += half * (wheel[picks[i] + half - 1] <= marks[i]);
  }
  for (Index pass = rows - 1; ordered && pass > 0; --pass) {
    for (Index i = 0; i < pass * count; ++i) {
      const std::int64_t a = picks[i], b = picks[i + count], least = a < b ? a : b;
      picks[i] = least;
      picks[i + count] = a + b - least;
    }
  }
}

template <>
Index score<kIsa>(const double* values, const double* violations, Index count, double* scores) {
  constexpr double kWorst = std::numeric_limits<double>::infinity();
  for (Index i = 0; i < count; ++i) {
    const double violation = violations ? violations[i] : 0.0;
    const bool usable = values[i] < kWorst;
    scores[2 * i] = usable && violation < kWorst ? violation : kWorst;
    scores[2 * i + 1] = usable ? values[i] : kWorst;
  }
  return best_of(scores, count);
}

template <>
Index replace<kIsa>(Scored<double> population, Scored<const double> candidates,
                    const std::int64_t* parents, Index variables, bool on_ties) {
  for (Index i = 0; i < candidates.count; ++i) {
    const double* candidate = candidates.scores + 2 * i;
    const double* parent = population.scores + 2 * parents[i];
    if (on_ties ? !better(parent, candidate) : better(candidate, parent)) {
      copy_row(candidates, i, population, parents[i], variables);
    }
  }
  return best_of(population.scores, population.count);
}

template <>
void survivors<kIsa>(Scored<const double> parents, Scored<const double> children, Index variables,
                     Scored<double> kept) {
  // A child that is worse than a full set of parents need not be sorted.
  const bool full = parents.count >= kept.count;
  const std::unique_ptr<Index[]> memory(new Index[2 * children.count + 1]);
  Index hopeful = 0;
  for (Index i = 0; i < children.count; ++i) {
    memory[hopeful] = i;
    hopeful += !(full && better(parents.scores + 2 * (kept.count - 1), children.scores + 2 * i));
  }
  const Index* order = sort_by_score(&memory[0], &memory[hopeful], hopeful, children.scores);
  for (Index out = 0, parent = 0, child = 0; out < kept.count; ++out) {
    if (child == hopeful ||
        (parent < parents.count &&
         better(parents.scores + 2 * parent, children.scores + 2 * order[child]))) {
      copy_row(parents, parent++, kept, out, variables);
    } else {
      copy_row(children, order[child++], kept, out, variables);
    }
  }
}

}  // namespace pbo::operators
