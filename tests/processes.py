"""Runs code in a fresh interpreter, for what depends on start-up or could end the process."""

import os
import subprocess
import sys

import pytest

from pybiooptim import kernels

needs_core = pytest.mark.skipif(kernels._core is None, reason="the C++ core is not loaded")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process calls")


def run_python(code, check=True, **variables):
    """A variable set to None is removed from the environment."""
    env = {name: value for name, value in (os.environ | variables).items() if value is not None}
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    assert not (check and done.returncode), done.stderr
    return done
