"""A short run that checks the machinery, not the verdicts."""

import re
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from pybiooptim import preset
from pybiooptim.claims import Options, rules, run_claims
from pybiooptim.claims.__main__ import app
from pybiooptim.claims.cases import load_cases, random_rows
from pybiooptim.claims.experiment import Experiment

EXPECTED = "A1 A2 A3 A4 A5 B1 B2 B3 C1 C2 C3 D1 D2 D3 D4 E1 E2 E3 defaults"
GD = {"solver": "gd", "validation_fraction": 0}


@pytest.fixture(scope="module")
def report():
    return run_claims(Options(seeds=2, short=True))


def test_every_claim_has_a_row_and_an_interval(report):
    assert sorted({f.claim for f in report.findings if f.deciding}) == EXPECTED.split()
    for finding in report.findings:
        if finding.claim == "A5":
            assert finding.verdict == rules.NOT_TESTABLE
        else:
            assert 0 <= finding.ratio.low <= finding.ratio.value <= finding.ratio.high, finding
    tests = [(f.claim, f.test) for f in report.findings]
    assert len(set(tests)) == len(tests)


def test_the_page_opens_with_a_verdict_for_each_claim(report):
    page = (Path(__file__).parents[2] / "docs" / "claims.md").read_text(encoding="utf-8")
    for text in (report.summary(), page.partition("\n## ")[0]):
        assert re.findall(r"^\| (\w\d) \|.*\*\*\w", text, re.M) == EXPECTED.split()[:-1]


def test_no_method_converges_for_free(report):
    costs = [f for f in report.findings if f.test.startswith(("iterations,", "passes,"))]
    assert costs
    assert all(f.ratio.value > 0 for f in costs)


def test_the_deciding_baselines_are_working_models():
    for paper, baseline in (("A", preset("bp")), ("E", preset("rbf", n_centers=9))):
        (case,) = load_cases(paper, 3, None)
        experiment = Experiment(case, case.draws(random_rows(0.2)), Options(seeds=3))
        experiment.run({"baseline": baseline})
        assert experiment.values("baseline", "r2").min() > 0.8


def test_a_page_keeps_all_but_its_results(report, tmp_path):
    start, end = "Before\n<!-- results start -->", "<!-- results end -->\nAfter\n"
    (tmp_path / "claims.md").write_text(f"{start}stale{end}", encoding="utf-8")
    written = report.write(tmp_path).read_text(encoding="utf-8")
    assert written == f"{start}\n\n{report.summary()}\n\n{end}"
    assert "no verdict counts" in written
    figures = list(tmp_path.glob("claims/*.png"))
    assert len(figures) == 5
    details = (tmp_path / "claims/results.md").read_text(encoding="utf-8")
    assert all(f"({f.name})" in details and f.stat().st_size < 100_000 for f in figures)


@pytest.fixture
def experiment():
    (case,) = load_cases("A", 8, None)
    return Experiment(case, case.draws(random_rows(0.2)), Options(seeds=8, timed=False))


def test_a_method_does_not_beat_itself(experiment):
    experiment.run({name: preset("bp", max_iter=50) for name in "ab"})
    experiment.judge_error("X", "a", "b")
    experiment.judge_convergence("X", "a", "b")
    assert [f.verdict for f in experiment.findings] == [*[rules.UNCLEAR] * 3, "not measured"]
    assert {f.ratio for f in experiment.findings[:3]} == {rules.Ratio(1, 1, 1)}


def test_a_known_speed_up_is_measured(experiment):
    slow, quick = (preset("bp", **GD, learning_rate=rate, max_iter=400) for rate in (0.001, 0.002))
    experiment.run({"slow": slow, "quick": quick})
    experiment.judge_convergence("X", "quick", "slow")
    assert experiment.findings[0].ratio.value == pytest.approx(0.5, abs=0.02)


def test_the_search_and_the_control_are_paid_for(experiment):
    experiment.run(
        {"plain": preset("bp", **GD, max_iter=100), "ga": preset("ga-bp", **GD, max_iter=100)}
    )
    experiment.judge_convergence("X", "ga", "plain")
    iterations, passes, _ = experiment.findings
    assert 0 < iterations.ratio.low <= iterations.ratio.value < 1 < passes.ratio.value
    experiment.judge_restarts("X", "ga", "plain")
    spent = [experiment.costs(label, "passes") for label in ("ga", "restarted plain")]
    np.testing.assert_allclose(*spent, rtol=0.05)


def invoke(folder, *arguments):
    arguments = ["--out", str(folder), "--jobs", "1", *arguments]
    return CliRunner().invoke(app, arguments, env={"PYBIOOPTIM_DATA": None})


def test_the_command_writes_the_page(tmp_path):
    assert invoke(tmp_path, "--papers", "d", "--seeds", "2", "--no-time").exit_code == 0
    assert "| D1 |" in (tmp_path / "claims.md").read_text(encoding="utf-8")


def test_the_command_refuses_before_it_runs(tmp_path):
    assert "letters from A to E" in invoke(tmp_path, "--papers", "F").output
    assert "seeds=1" in invoke(tmp_path, "--seeds", "1").output
    assert "compost_maturity.csv" in invoke(tmp_path, "--data", str(tmp_path)).output
    (tmp_path / "claims.md").write_text("My own notes")
    assert invoke(tmp_path).exit_code == 1
    assert (tmp_path / "claims.md").read_text() == "My own notes"
