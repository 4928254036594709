"""Options and fixtures that the tests and the benchmarks share."""

import os
import signal
import sys
from pathlib import Path

# Set to an older kernel, these would slow the peers. They count only before NumPy is imported.
if any(word == "--benchmark" or word.startswith("benchmarks") for word in sys.argv):
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)

import pytest
import threadpoolctl
from hypothesis import HealthCheck, settings

from pybiooptim import kernels

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


class _SkipWithoutOnnxruntime:
    """The last of the import system's finders, so it is asked only for what is not installed."""

    @staticmethod
    def find_spec(name, *_):
        if name == "onnxruntime":
            pytest.skip("onnxruntime has no build for this Python", allow_module_level=True)


# Tests and the manual's examples import it, and the test extra leaves it out here.
if sys.version_info >= (3, 15):
    sys.meta_path.append(_SkipWithoutOnnxruntime)


def pytest_addoption(parser):
    parser.addoption("--benchmark", action="store_true", help="run benchmarks/ instead of tests/")


def pytest_configure(config):
    # A shell starts a background job with Ctrl-C ignored, and the tests of Ctrl-C would never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if config.getoption("--benchmark") and config.args_source == config.ArgsSource.TESTPATHS:
        config.args = [str(config.rootpath / "benchmarks")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _without_skips((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _without_skips((yield))


def _without_skips(report):
    """`.ci/run` installs the servers and the browser, so there a skip means a broken install."""
    needs_programs = report.nodeid.startswith(("tests/service/", "tests/report/"))
    if report.skipped and needs_programs and os.environ.get("PYBIOOPTIM_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"This must run here. {report.longrepr[-1]}"
    return report


def pytest_report_header():
    import scipy.linalg  # noqa: F401 (it has a BLAS of its own)

    blas = {own.get("architecture") for own in threadpoolctl.threadpool_info()} - {None}
    return f"pybiooptim: {kernels.backend()}; BLAS kernels: {', '.join(sorted(blas)) or 'unknown'}"


@pytest.fixture(params=["cpp", "numba"])
def backend(request):
    """Run the test once on each back end."""
    if request.param == "cpp" and kernels._core is None:
        pytest.skip("the C++ core is not loaded")
    before = kernels.backend().name
    kernels.use(request.param)
    yield request.param
    kernels.use(before)


@pytest.fixture(params=kernels._core.instruction_sets() if kernels._core else [])
def core(request):
    """The C++ core, once on each instruction set that this CPU runs."""
    before = kernels._core.instruction_set()
    kernels._core.use_instruction_set(request.param)
    yield kernels._core
    kernels._core.use_instruction_set(before)


@pytest.fixture(params=["numba", *(kernels._core.instruction_sets() if kernels._core else [])])
def implementation(request):
    """`kernels`, once on Numba and once on each instruction set that this CPU runs."""
    before = kernels.backend()
    kernels.use("numba" if request.param == "numba" else "cpp")
    if request.param != "numba":
        kernels._core.use_instruction_set(request.param)
    yield kernels
    kernels.use(before.name)
    if before.name == "cpp":
        kernels._core.use_instruction_set(before.instruction_set)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real plant data, which is not part of the project."""
    if not os.environ.get("PYBIOOPTIM_DATA"):
        pytest.skip("set PYBIOOPTIM_DATA to the folder of real data")
    return Path(os.environ["PYBIOOPTIM_DATA"])
