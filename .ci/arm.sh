# The stage of .ci/installs that runs the NEON kernels under qemu.

arm() (
  debian g++-aarch64-linux-gnu qemu-user-static
  local packages=$work/arm/lib/python$version/site-packages
  foreign_python arm "$packages" linux-aarch64 aarch64-manylinux_2_28 hypothesis pytest
  cross_compile neon "$packages" -D CMAKE_SYSTEM_NAME=Linux -D CMAKE_SYSTEM_PROCESSOR=aarch64 \
    -D CMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -D PYTHON_MODULE_EXTENSION=.so \
    -D Python_INCLUDE_DIR="$work/arm/include/python$version"
  git clone --quiet source arm/checkout
  cp neon/_core.so arm/checkout/pybiooptim
  cd arm/checkout
  # The emulator runs one program, so the tests that start another Python are left out.
  PYBIOOPTIM_BACKEND=cpp qemu-aarch64-static -cpu neoverse-n1 -L /usr/aarch64-linux-gnu ../bin/python \
    -m pytest -q -k "not numba" tests/kernels --ignore tests/kernels/test_backend.py \
    --ignore tests/kernels/test_threads.py
)
