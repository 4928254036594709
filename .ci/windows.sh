# The stage of .ci/installs that runs Python for Windows under Wine.
windows_python=3.13

windows() (
  debian wine wine64 gcc-mingw-w64-x86-64-posix g++-mingw-w64-x86-64-posix
  set_up_wine
  trap 'wineserver --kill || true' EXIT # it ends the programs of this WINEPREFIX only

  echo "-- without Visual Studio, on Numba"
  git clone --quiet source windows/checkout
  on_windows -m pip install --quiet --no-index --no-build-isolation ./windows/checkout
  on_windows source/tests/smoke.py numba

  echo "-- with the C++ core from MinGW"
  cross_compile
  cp mingw/_core.pyd windows/Lib/site-packages/pybiooptim
  cp mingw/_core.pyd windows/checkout/pybiooptim
  cd windows/checkout
  # The twins are the same code on every system, and compiling them all is slow.
  PYBIOOPTIM_BACKEND=cpp on_windows "${pytest[@]}" -k "not numba" \
    tests/{cli,kernels,sensor,storage,tables}
)

on_windows() { # Python's arguments
  # Python under Wine cannot start on a standard stream that is closed or is a Linux file.
  wine "$work/windows/python.exe" "$@" </dev/null 2>&1 | cat
}

set_up_wine() {
  conda_forge windows --platform win-64 "python=$windows_python"
  # The same version for Linux, which CMake can run and which compiles bytecode far sooner.
  conda_forge host "python=$windows_python"
  python - >build-requirements.txt <<'END'
import tomllib
with open("source/pyproject.toml", "rb") as file:
    print(*tomllib.load(file)["build-system"]["requires"], sep="\n")
END
  uv pip install --quiet --python host/bin/python --python-platform windows --only-binary :all: \
    --target windows/Lib/site-packages -r source/pyproject.toml -r build-requirements.txt \
    cmake hypothesis onnxruntime openpyxl pip polars psutil pydoe pytest pytest-xdist sqlalchemy
  host/bin/python -m compileall -qq -j 0 -x '/tests?/' windows/Lib || true # some are only templates
  x86_64-w64-mingw32-gcc-posix -shared -o windows/bcryptprimitives.dll source/.ci/bcryptprimitives.c
  # Wine 8 aborts in CopyFile2. Without it, shutil copies files by itself.
  echo 'import _winapi; vars(_winapi).pop("CopyFile2", None)' >windows/Lib/site-packages/wine.pth

  export WINEPREFIX=$work/wine WINEDEBUG=-all LC_ALL=C.UTF-8
  export WINEPATH="Z:$work/windows;Z:$work/windows/Library/bin"
  # Microsoft's own C and OpenMP runtimes, which come with this Python.
  export WINEDLLOVERRIDES="ucrtbase,msvcp140,vcomp140,vcruntime140,vcruntime140_1=n,b"
  # No offer to download .NET or a browser, no debugger that waits after a crash, and no WMI:
  # Wine's aborts when Python asks it for the system's version.
  WINEDLLOVERRIDES+=";mscoree,mshtml,winedbg.exe,wbemprox="
  wine winecfg -v win10 2>/dev/null
  wine --version
  on_windows --version
}

cross_compile() {
  local packages=$work/windows/Lib/site-packages
  uv pip install --quiet --python tools cmake ninja
  cmake -S source -B mingw -G Ninja --log-level WARNING -D CMAKE_BUILD_TYPE=Release \
    -D CMAKE_SYSTEM_NAME=Windows -D CMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++-posix \
    -D Python_EXECUTABLE="$work/host/bin/python" -D Python_INCLUDE_DIR="$work/windows/include" \
    -D Python_LIBRARY="$work/windows/libs/python${windows_python/./}.lib" \
    -D XSIMD_INCLUDE_DIR="$packages/pythran" -D pybind11_DIR="$packages/pybind11/share/cmake/pybind11" \
    -D PYBIND11_USE_CROSSCOMPILING=ON -D PYTHON_MODULE_EXTENSION=.pyd \
    -D PYTHON_IS_DEBUG=OFF -D PYTHON_MODULE_DEBUG_POSTFIX=
  cmake --build mingw -- --quiet
}
