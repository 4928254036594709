// Each topic is a submodule with the same functions as its twin in pybiooptim/kernels/twins/.
#include "bindings/arrays.hpp"

PYBIND11_MODULE(_core, module) {
  pbo::bind_runtime(module);
  pbo::bind_checks(module.def_submodule("checks"));
  pbo::bind_network(module.def_submodule("network"));
  pbo::bind_forest(module.def_submodule("forest"));
  pbo::bind_gram(module.def_submodule("gram"));
  pbo::bind_process(module.def_submodule("process"));
  pbo::bind_series(module.def_submodule("series"));
  pbo::bind_cma(module.def_submodule("cma"));
  pbo::bind_descent(module.def_submodule("descent"));
  pbo::bind_operators(module.def_submodule("operators"));
}
