# For the stages of .ci/installs that build for another platform, and run in an emulator.

foreign_python() { # a folder, its site-packages, conda's platform, uv's platform, more packages
  conda_forge "$1" --platform "$3" "python=$version"
  # The same version for this machine, which CMake can run and which compiles bytecode far sooner.
  [ -d host ] || conda_forge host "python=$version"
  python - >build-requirements.txt <<'END'
import tomllib
with open("source/pyproject.toml", "rb") as file:
    print(*tomllib.load(file)["build-system"]["requires"], sep="\n")
END
  uv pip install --quiet --python host/bin/python --python-platform "$4" --only-binary :all: \
    --target "$2" -r source/pyproject.toml -r build-requirements.txt "${@:5}"
  host/bin/python -m compileall -qq -j 0 -x '/tests?/' "$2/.." || true # some are only templates
}

cross_compile() { # a folder to build in, the foreign site-packages, CMake's arguments
  uv pip install --quiet --python tools cmake ninja
  cmake -S source -B "$1" -G Ninja --log-level WARNING -D CMAKE_BUILD_TYPE=Release \
    -D Python_EXECUTABLE="$work/host/bin/python" -D XSIMD_INCLUDE_DIR="$2/pythran" \
    -D pybind11_DIR="$2/pybind11/share/cmake/pybind11" -D PYBIND11_USE_CROSSCOMPILING=ON \
    -D PYTHON_IS_DEBUG=OFF -D PYTHON_MODULE_DEBUG_POSTFIX= "${@:3}"
  cmake --build "$1" -- --quiet
}
