"""The manual's recipes give the right answers, beyond running."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import PolynomialFeatures

from tests.test_docs import ROOT, examples


def run_page(name, folder):
    names = {}
    with contextlib.chdir(folder):
        for language, code in examples(ROOT / "docs" / name):
            if language == "python" and "pbo.compare(" not in code and "result." not in code:
                exec(code, names)
    return names


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipes")
    return run_page("decisions.md", folder) | {"folder": folder}


@pytest.mark.parametrize(
    ("name", "runs", "degree"),
    [
        ("full factorial", 8, 1),
        ("half fraction", 4, 1),
        ("Plackett-Burman", 4, 1),
        ("Box-Behnken", 15, 2),
        ("central composite", 18, 2),
    ],
)
def test_a_design_spans_the_bounds_and_can_fit_its_surface(page, name, runs, degree):
    sheet = pd.read_csv(page["folder"] / f"{name}.csv")
    assert len(sheet) == runs
    assert {name: (min(sheet[name]), max(sheet[name])) for name in sheet} == page["ranges"]
    np.testing.assert_allclose(sheet.corr(), np.eye(3), atol=1e-12)
    terms = PolynomialFeatures(degree).fit_transform(sheet)
    assert np.linalg.matrix_rank(terms) == terms.shape[1]


def test_the_front_runs_from_the_coldest_run_to_the_peak_at_the_best_ph(page):
    front = page["front"].sort_values("energy")
    assert front["titre"].is_monotonic_increasing
    assert front["heat"].iloc[[0, -1]].tolist() == pytest.approx([26, 34], abs=0.6)
    assert front["ph"].median() == pytest.approx(6.2, abs=0.1)


def test_the_tutorial_finds_its_simulations_optimum(tmp_path):
    names = run_page("tutorial-researcher.md", tmp_path)
    best, table = names["best"], names["table"]
    repeats = names["ferment"](pd.DataFrame([best.x] * 1000))
    assert repeats.mean() > 9.9
    assert best.lower < repeats.mean() < best.upper
    assert table["titre"][29:].max() > table["titre"][:29].max()
