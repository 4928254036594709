# The target `kernels`: everything under cpp/ that does not know of Python.
set(cpp_root ${CMAKE_CURRENT_LIST_DIR})

execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.util as u; print(u.find_spec('pythran').submodule_search_locations[0])"
  OUTPUT_VARIABLE pythran_dir OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_path(XSIMD_INCLUDE_DIR xsimd/xsimd.hpp HINTS "${pythran_dir}" REQUIRED)

include_directories(${cpp_root})
include_directories(SYSTEM ${XSIMD_INCLUDE_DIR})
if(NOT MSVC)
  # Only the fused multiply-adds that the source asks for, so that a row's result does not
  # depend on which unrolled loop it falls in.
  add_compile_options(-Wall -Wextra -Wno-psabi -ffp-contract=off -fno-math-errno)
endif()
if(MINGW)
  # GCC aligns the stack to 16 bytes on Windows, yet spills wider vectors as if they were aligned.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wa,-muse-unaligned-vector-move>)
  # Python does not search PATH for the compiler's runtime libraries.
  add_link_options(-static)
endif()

include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #if !defined(__x86_64__) && !(defined(_M_X64) && !defined(_M_ARM64EC))
  #error
  #endif
  int main() {}" PBO_X86)

set(instruction_sets baseline)
if(PBO_X86)
  list(APPEND instruction_sets avx2 avx512)
  add_compile_definitions(PBO_X86)
  if(MSVC)
    set(avx2_flags /arch:AVX2 /D__FMA__)
    set(avx512_flags /arch:AVX512 /D__FMA__)
  else()
    set(avx2_flags -mavx2 -mfma)
    set(avx512_flags -mavx2 -mfma -mavx512f -mavx512cd -mavx512dq)
    if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
      # GCC 12 warns about its own AVX-512 headers.
      list(APPEND avx512_flags -Wno-uninitialized -Wno-maybe-uninitialized)
    endif()
  endif()
endif()

file(GLOB runtime_sources CONFIGURE_DEPENDS ${cpp_root}/runtime/*.cpp)
file(GLOB simd_sources CONFIGURE_DEPENDS ${cpp_root}/simd/*.cpp)
add_library(runtime OBJECT ${runtime_sources})
add_library(kernels INTERFACE)
target_link_libraries(kernels INTERFACE $<TARGET_OBJECTS:runtime> Threads::Threads)
add_dependencies(kernels runtime)

# A linker keeps the first copy of a standard-library inline function, so the narrowest
# instruction set is linked first. Our own inline code has one namespace per set.
foreach(set IN LISTS instruction_sets)
  add_library(simd_${set} OBJECT ${simd_sources})
  target_compile_definitions(simd_${set} PRIVATE PBO_ISA=${set})
  target_compile_options(simd_${set} PRIVATE ${${set}_flags})
  target_link_libraries(kernels INTERFACE $<TARGET_OBJECTS:simd_${set}>)
  add_dependencies(kernels simd_${set})
endforeach()
