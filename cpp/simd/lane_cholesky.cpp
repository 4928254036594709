#include "simd/lane_cholesky.hpp"

namespace pbo {
inline namespace PBO_ISA {

LaneCholesky::LaneCholesky(Index size)
    : size_(size),
      panels_(ceil_div(size + 1, kPanel)),
      values_(kLanes * kPanel * kPanel * (panels_ * (panels_ + 1) / 2)),
      reciprocals_(kLanes * kPanel * panels_),
      solution_(kLanes * kPanel * panels_) {}

void LaneCholesky::load(const Systems& systems, Index count) {
  const double *matrices[kLanes], *vectors[kLanes];
  double shifts[kLanes];
  for (Index lane = 0; lane < kLanes; ++lane) {
    const System& system = systems[std::min(lane, count - 1)];
    matrices[lane] = system.matrix->panel(0), vectors[lane] = system.vector;
    shifts[lane] = system.shift;
  }
  const auto across = [](const double* const* from, Index place, Vec* square) {
    PBO_UNROLL for (Index i = 0; i < kLanes; ++i) square[i] = Vec::load_unaligned(from[i] + place);
    xsimd::transpose(square, square + kLanes);
  };
  const Index rows = panels_ * kPanel;
  for (Index first = 0; first < size_; first += kLanes) {
    // Left of the diagonal, whole panels are filled. Those are most of the entries.
    const Index plain = first + kLanes <= rows && kLanes >= kPanel ? first : 0;
    const Index source = Triangle::position(0, first);
    Vec *upper = panel(first / kPanel), *lower = panel((first + kLanes - 1) / kPanel);
    for (Index column = 0; column < plain; ++column) {
      Vec square[kLanes];
      across(matrices, source + column * kStrip, square);
      PBO_UNROLL for (Index i = 0; i < kLanes; ++i) {
        (i < kPanel ? upper : lower)[column * kPanel + i % kPanel] = square[i];
      }
    }
    for (Index column = plain; column < std::min(first + kLanes, size_); ++column) {
      Vec square[kLanes];
      across(matrices, source + column * kStrip, square);
      PBO_UNROLL for (Index i = 0; i < kLanes; ++i) {
        if (first + i >= column && first + i < size_) at(first + i, column) = square[i];
      }
    }
  }
  for (Index row = size_; row < rows; ++row) {
    for (Index column = 0; column <= row; ++column) at(row, column) = Vec(0.0);
  }
  for (Index first = 0; first < size_; first += kLanes) {
    Vec square[kLanes];
    across(vectors, first, square);
    for (Index i = first; i < std::min(first + kLanes, size_); ++i) {
      at(size_, i) = square[i - first];
      at(i, i) += Vec::load_unaligned(shifts);
    }
  }
}

void LaneCholesky::factorize() {
  // As many columns at once as the registers hold.
  constexpr Index kColumns = kLanes == 8 ? 4 : 2;
  Vec* reciprocals = reinterpret_cast<Vec*>(reciprocals_.data());
  for (Index p = 0; p < panels_; ++p) {
    Vec* own = panel(p);
    for (Index first = 0; first < (p + 1) * kPanel; first += kColumns) {
      const Vec* other = panel(first / kPanel) + first % kPanel;
      const Index diagonal = first - p * kPanel;  // the row at which it meets the first column
      Vec tile[kColumns][kPanel];
      PBO_UNROLL for (Index c = 0; c < kColumns; ++c) {
        PBO_UNROLL for (Index r = 0; r < kPanel; ++r) {
          tile[c][r] = r >= diagonal + c ? own[(first + c) * kPanel + r] : Vec(0.0);
        }
      }
      for (Index k = 0; k < first * kPanel; k += kPanel) {
        Vec rows[kPanel];
        PBO_UNROLL for (Index r = 0; r < kPanel; ++r) rows[r] = in_register(own[k + r]);
        PBO_UNROLL for (Index c = 0; c < kColumns; ++c) {
          const Vec factor = in_register(other[k + c]);
          PBO_UNROLL for (Index r = 0; r < kPanel; ++r) {
            tile[c][r] = xsimd::fnma(rows[r], factor, tile[c][r]);
          }
        }
      }
      PBO_UNROLL for (Index c = 0; c < kColumns; ++c) {
        Vec* column = own + (first + c) * kPanel;
        if (diagonal >= 0) {
          PBO_UNROLL for (Index r = 0; r < kPanel; ++r) column[r] = tile[c][r];
          reciprocals[first + c] =
              first + c < size_ ? 1.0 / xsimd::sqrt(column[diagonal + c]) : Vec(0.0);
        }
        PBO_UNROLL for (Index r = 0; r < kPanel; ++r) {
          column[r] = tile[c][r] = tile[c][r] * reciprocals[first + c];
        }
        PBO_UNROLL for (Index later = c + 1; later < kColumns; ++later) {
          const Vec factor = other[(first + c) * kPanel + later];
          PBO_UNROLL for (Index r = 0; r < kPanel; ++r) {
            tile[later][r] = xsimd::fnma(tile[c][r], factor, tile[later][r]);
          }
        }
      }
    }
  }
}

void LaneCholesky::substitute_back(Vec* solution) const {
  const Vec* reciprocals = reinterpret_cast<Vec*>(reciprocals_.data());
  for (Index i = 0; i < panels_ * kPanel; ++i) solution[i] = i < size_ ? at(size_, i) : Vec(0.0);
  for (Index p = panels_ - 1; p >= 0; --p) {
    const Vec* own = panel(p);
    Vec* part = solution + p * kPanel;
    PBO_UNROLL for (Index r = kPanel - 1; r >= 0; --r) {
      part[r] *= reciprocals[p * kPanel + r];
      PBO_UNROLL for (Index c = 0; c < r; ++c) {
        part[c] = xsimd::fnma(own[(p * kPanel + c) * kPanel + r], part[r], part[c]);
      }
    }
    const Vec known[kPanel] = {part[0], part[1], part[2], part[3]};
    for (Index k = 0; k < p * kPanel; ++k) {
      Vec sum = solution[k];
      PBO_UNROLL for (Index r = 0; r < kPanel; ++r) {
        sum = xsimd::fnma(own[k * kPanel + r], known[r], sum);
      }
      solution[k] = sum;
    }
  }
}

void LaneCholesky::solve(Systems& systems, Index count) {
  load(systems, count);
  factorize();
  substitute_back(reinterpret_cast<Vec*>(solution_.data()));
  for (Index lane = 0; lane < count; ++lane) {
    System& system = systems[lane];
    system.solved = true;
    for (Index i = 0; i < size_; ++i) {
      const double reciprocal = reciprocals_.data()[i * kLanes + lane];
      system.solved &= reciprocal > 0 && reciprocal < HUGE_VAL;
      system.vector[i] = solution_.data()[i * kLanes + lane];
    }
  }
}

}  // namespace PBO_ISA
}  // namespace pbo
