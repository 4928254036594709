"""The default against the GA with constraints and integers: runs of 10 that find the optimum."""

import pytest

import pybiooptim as pbo
from benchmarks.designs import PROBLEMS


def count_solved(method, name):
    problem, best = PROBLEMS[name]
    results = [pbo.minimize(**problem, method=method, rng=seed) for seed in range(100, 110)]
    return sum(result.success and result.fun == pytest.approx(best, 1e-4) for result in results)


def test_the_default_solves_more():
    solved = {
        method: {name: count_solved(method, name) for name in PROBLEMS} for method in ("auto", "ga")
    }
    print(solved)
    assert sum(solved["auto"].values()) >= sum(solved["ga"].values())
