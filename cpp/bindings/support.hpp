// The three arguments that describe a kernel and the points that it is centred on.
#pragma once

#include "bindings/arrays.hpp"
#include "kernels/gram.hpp"

namespace pbo {

inline gram::Support make_support(const Doubles& points, const Integers& terms,
                                  const Doubles& amplitudes) {
  require_shape(points, "support", {kAnySize, kAnySize});
  require_shape(terms, "terms", {kAnySize, 3});
  require_shape(amplitudes, "amplitudes", {terms.shape(0)});
  gram::Support support{{}, points.data(), points.shape(0), points.shape(1)};
  Index first = 0;
  for (Index t = 0; t < terms.shape(0); ++t) {
    const std::int64_t kind = terms.at(t, 0), width = terms.at(t, 1), degree = terms.at(t, 2);
    require(kind >= 0 && kind <= int(gram::Kind::poly) && degree >= 1 && degree <= 64 &&
                width >= 0 && width <= support.features - first,
            "terms does not describe a kernel on these features");
    support.terms.push_back({gram::Kind(kind), first, first + width, degree, amplitudes.at(t)});
    first += width;
  }
  require(first == support.features, "terms does not describe a kernel on these features");
  return support;
}

}  // namespace pbo
