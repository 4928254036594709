#include "kernels/series.hpp"

#include "bindings/arrays.hpp"

namespace pbo {
namespace {

Output decaying_sums(const Integers& batch, const Doubles& time, const Doubles& values,
                     double half_life, bool averaged) {
  require_shape(values, "values", {kAnySize, kAnySize});
  require_shape(batch, "batch", {values.shape(0)});
  require_shape(time, "time", {values.shape(0)});
  const series::Rows rows{batch.data(), time.data(), values.data(), values.shape(0),
                          values.shape(1)};
  Output out({rows.count, rows.columns});
  without_gil(PBO_DISPATCH(series::decaying_sums), rows, half_life, averaged, out.mutable_data());
  return out;
}

}  // namespace

void bind_series(py::module_ module) { module.def("decaying_sums", &decaying_sums); }

}  // namespace pbo
