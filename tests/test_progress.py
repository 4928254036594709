"""A long fit shows that it is at work, where someone is watching."""

import io
import time

import pytest

import pybiooptim as pbo
from pybiooptim import _progress
from pybiooptim.regressors import bp
from tests.regressors.models import smooth_data


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


def written_by_a_fit(monkeypatch, stream, quiet_seconds):
    def slow_split(*arguments, split=bp.hold_out):
        deadline = time.monotonic() + (0.1 if type(stream) is io.StringIO or quiet_seconds else 30)
        while "group" not in stream.getvalue() and time.monotonic() < deadline:
            time.sleep(0.005)
        return split(*arguments)

    monkeypatch.setattr(bp, "hold_out", slow_split)
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", quiet_seconds)
    monkeypatch.setattr("sys.stderr", stream)
    pbo.BPRegressor(n_restarts=4, max_iter=2).fit(*smooth_data())
    return stream.getvalue()


@pytest.mark.parametrize("stream", [Terminal, Notebook])
def test_the_line_names_the_stage_and_is_erased(monkeypatch, stream):
    *lines, blank, end = written_by_a_fit(monkeypatch, stream(), 0).split("\r")
    assert any(line.startswith("Fitting BPRegressor, group 1 of 2: ") for line in lines)
    assert (blank, end) == (" " * max(map(len, lines)), "")


@pytest.mark.parametrize(("stream", "quiet_seconds"), [(io.StringIO, 0), (Terminal, 60)])
def test_a_log_and_a_quick_fit_get_nothing(monkeypatch, stream, quiet_seconds):
    assert written_by_a_fit(monkeypatch, stream(), quiet_seconds) == ""
