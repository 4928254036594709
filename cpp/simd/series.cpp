#include "kernels/series.hpp"

#include <vector>

#include "simd/vector.hpp"

namespace pbo::series {

template <>
void decaying_sums<kIsa>(const Rows& rows, double half_life, bool averaged, double* out) {
  std::vector<double> sums(rows.columns);
  double weight = 0, gap = NAN, decay = 0;
  for (Index i = 0; i < rows.count; ++i) {
    const double* values = rows.values + i * rows.columns;
    if (i == 0 || rows.batch[i] != rows.batch[i - 1]) {
      sums.assign(values, values + rows.columns);
      weight = 1;
    } else {
      // Most gaps are like the one before, and exp2 costs more than a whole row.
      if (const double own = rows.time[i] - rows.time[i - 1]; own != gap)
        decay = std::exp2(-(gap = own) / half_life);
      for (Index c = 0; c < rows.columns; ++c) sums[c] = decay * sums[c] + values[c];
      weight = decay * weight + 1;
    }
    const double divisor = averaged ? weight : 1;
    for (Index c = 0; c < rows.columns; ++c) out[i * rows.columns + c] = sums[c] / divisor;
  }
}

}  // namespace pbo::series
