"""The five papers' claims, put to the test. Run `python -m pybiooptim.claims`."""

import platform
from collections.abc import Callable
from pathlib import Path

from joblib import cpu_count
from matplotlib.figure import Figure

from pybiooptim import kernels
from pybiooptim._parameters import check_integer, refuse
from pybiooptim.claims import paper_a, paper_b, paper_c, paper_d, paper_e
from pybiooptim.claims.cases import load_cases
from pybiooptim.claims.experiment import Options
from pybiooptim.claims.report import Report

__all__ = ["Options", "Report", "run_claims"]

_PAPERS = {"A": paper_a, "B": paper_b, "C": paper_c, "D": paper_d, "E": paper_e}


def run_claims(
    options: Options,
    data_dir: Path | None = None,
    papers: str = "ABCDE",
    announce: Callable[[str], object] | None = None,
) -> Report:
    """Repeat the papers' comparisons over many seeds, and give a verdict on each claim.

    Parameters
    ----------
    options : Options
        The size of the run.
    data_dir : pathlib.Path, default None
        The folder that has the real tables under `tables/`. None uses simulated data only.
    papers : str, default "ABCDE"
        The letters of the papers to test.
    announce : callable, default None
        A function, such as `print`, that is told the paper and the data before each part runs.

    Returns
    -------
    Report
        The findings and the figures.

    Examples
    --------
    >>> from pybiooptim.claims import Options, run_claims
    >>> report = run_claims(Options(seeds=2, timed=False, short=True), papers="D")
    >>> list(report.claims)
    ['D1', 'D2', 'D3', 'D4']
    """
    check_integer("seeds", options.seeds, 2)
    if not papers or not set(papers.upper()) <= set(_PAPERS):
        refuse("papers", papers, "letters from A to E")
    cases = {p: load_cases(p, options.seeds, data_dir) for p in _PAPERS if p in papers.upper()}
    claims, findings = {}, []
    figures: dict[str, Figure] = {}
    for paper, its_cases in cases.items():
        claims.update(_PAPERS[paper].CLAIMS)
        for case in its_cases:
            if announce:
                announce(f"Paper {paper}: {case.name}")
            found, figure = _PAPERS[paper].run(case, options)
            findings += found
            figures.setdefault(paper, figure)  # the simulated case: real rows are not ours to show
    return Report(claims, findings, figures, _conditions(options))


def _conditions(options: Options) -> str:
    backend = kernels.backend()
    text = (
        f"{options.seeds} seeds, on {cpu_count()} {platform.machine()} cores, with the "
        f"{backend.name} kernels ({backend.instruction_set})."
    )
    return text + options.short * " **A short run with shrunken settings: no verdict counts.**"
