"""For tests of the process itself: fresh interpreters, and Ctrl-C."""

import _thread
import os
import subprocess
import sys
import threading
import time

import pytest

from pybiooptim import kernels

needs_core = pytest.mark.skipif(kernels._core is None, reason="the C++ core is not loaded")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process calls")
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")
needs_windows = pytest.mark.skipif(os.name != "nt", reason="only Windows guards open files")


def run_python(code, check=True, **variables):
    """A variable set to None is removed from the environment."""
    env = {name: value for name, value in (os.environ | variables).items() if value is not None}
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    assert not (check and done.returncode), done.stderr
    return done


def seconds_to_stop(call, after=0.3):
    """From Ctrl-C to the end of `call`, in processor time, which other load does not stretch."""
    clock, pressed = time.pthread_getcpuclockid(threading.get_ident()), []

    def press():
        pressed.append(time.clock_gettime(clock))
        _thread.interrupt_main()

    timer = threading.Timer(after, press)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        timer.cancel()
    return time.clock_gettime(clock) - pressed[0]
