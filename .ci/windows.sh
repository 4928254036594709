# The stage of .ci/installs that runs Python for Windows under Wine.

windows() (
  debian wine wine64 gcc-mingw-w64-x86-64-posix g++-mingw-w64-x86-64-posix
  set_up_wine
  trap 'wineserver --kill || true' EXIT # it ends the programs of this WINEPREFIX only

  echo "-- without Visual Studio, on Numba"
  git clone --quiet source windows/checkout
  on_windows -m pip install --quiet --no-index --no-build-isolation ./windows/checkout
  on_windows source/tests/smoke.py numba

  echo "-- with the C++ core from MinGW"
  cross_compile mingw "$work/windows/Lib/site-packages" -D CMAKE_SYSTEM_NAME=Windows \
    -D CMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++-posix -D PYTHON_MODULE_EXTENSION=.pyd \
    -D Python_INCLUDE_DIR="$work/windows/include" \
    -D Python_LIBRARY="$work/windows/libs/python${version/./}.lib"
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
  foreign_python windows windows/Lib/site-packages win-64 windows \
    cmake hypothesis onnxruntime openpyxl pip polars psutil pydoe pytest pytest-xdist sqlalchemy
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
