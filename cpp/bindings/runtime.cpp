#include "bindings/arrays.hpp"
#include "runtime/threads.hpp"

// threadpoolctl finds the library by this symbol.
extern "C" PYBIND11_EXPORT int pybiooptim_thread_count() { return pbo::thread_count(); }

namespace pbo {
namespace {

#if defined(PBO_X86)
constexpr const char* kNames[] = {"sse2", "avx2", "avx512"};
#elif defined(__aarch64__) || defined(_M_ARM64)
constexpr const char* kNames[] = {"neon"};
#else
constexpr const char* kNames[] = {"baseline"};
#endif

py::list instruction_sets() {
  py::list names;
  for (int isa = 0; isa <= int(best_isa()); ++isa) names.append(kNames[isa]);
  return names;
}

void use_instruction_set(const std::string& name) {
  for (int isa = 0; isa <= int(best_isa()); ++isa) {
    if (name == kNames[isa]) return set_active_isa(Isa(isa));
  }
  throw py::value_error("this CPU runs " + std::string(py::str(instruction_sets())) + ", not '" +
                        name + "'");
}

void raise_pending_signal() {
  const py::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace

void bind_runtime(py::module_ module) {
  set_interrupt_check(&raise_pending_signal);
  module.def("instruction_sets", &instruction_sets);
  module.def("instruction_set", [] { return kNames[int(active_isa())]; });
  module.def("use_instruction_set", &use_instruction_set);
  module.def("thread_count", &thread_count);
  module.def("set_thread_count", &set_thread_count);
}

}  // namespace pbo
