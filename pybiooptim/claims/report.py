"""The findings as Markdown tables, and the files of a run."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from pybiooptim.claims import rules
from pybiooptim.claims.experiment import DEFAULTS, ClaimFinding

_START, _END = "<!-- results start -->", "<!-- results end -->"
_EVIDENCE = "claims"
_SIDES = ((rules.HOLDS, rules.SMALLER), (rules.UNCLEAR,), (rules.CONTRADICTED,))
_INTRODUCTION = (
    "Each test is a ratio that the claim says is small. The deciding tests come first, in bold. "
    "The figures show medians, with bands from the 10th to the 90th percentile of the seeds. "
    "[The verdicts](../claims.md)."
)


@dataclass(frozen=True)
class Report:
    """The result of `run_claims`.

    Attributes
    ----------
    claims : dict
        For each claim's number, its words and the size of the effect that the paper reports.
    findings : list of ClaimFinding
        Every test that was made, each with its `ratio` and its `verdict`.
    figures : dict of matplotlib.figure.Figure
        For each paper's letter, its figure on simulated data.
    conditions : str
        A sentence on the seeds, the machine and the kernels.

    Examples
    --------
    >>> from pybiooptim.claims import Options, run_claims
    >>> report = run_claims(Options(seeds=2, timed=False, short=True), papers="D")
    >>> print(report.summary())
    | claim | the paper says | its figure | verdict | for / unclear / against |
    ...
    """

    claims: dict[str, tuple[str, str]]
    findings: list[ClaimFinding]
    figures: dict[str, Figure]
    conditions: str

    def summary(self) -> str:
        """Tabulate the verdicts.

        Returns
        -------
        str
            A Markdown table with a row for each claim.
        """
        rows = []
        for claim, (words, size) in self.claims.items():
            verdicts = [f.verdict for f in self.findings if f.claim == claim and f.deciding]
            counts = " / ".join(str(sum(v in side for v in verdicts)) for side in _SIDES)
            rows.append([claim, words, size, f"**{rules.overall(verdicts)}**", counts])
        header = ["claim", "the paper says", "its figure", "verdict", "for / unclear / against"]
        legend = (
            "The last column counts the deciding tests, which are on "
            f"[the results page]({_EVIDENCE}/results.md) with every other."
        )
        return f"{_table(header, rows)}\n\n{legend} {self.conditions}"

    def details(self) -> str:
        """Tabulate every test, also those on other readings of the papers.

        Returns
        -------
        str
            A Markdown page with a table for each claim.
        """
        parts = ["# Every test of the papers' claims", _INTRODUCTION, self.conditions]
        for paper in self.figures:
            parts += [
                f"## Paper {paper}",
                f"![Paper {paper}'s figures, on simulated data](paper-{paper.lower()}.png)",
                *(self._evidence(claim) for claim in self.claims if claim[0] == paper),
            ]
        rows = [[f.case, f.test, _ratio(f), f.detail] for f in self.findings if f.claim == DEFAULTS]
        header = ["data", "ratio of test RMSE", "value (95 % interval)", "behind the ratio"]
        return "\n\n".join(
            [*parts, "## The defaults against the papers' methods", _table(header, rows)]
        )

    def _evidence(self, claim: str) -> str:
        found = [finding for finding in self.findings if finding.claim == claim]
        rows = [
            [f.test, f.case, _paper(f), _ratio(f), _verdict(f), f.detail]
            for f in sorted(found, key=lambda finding: not finding.deciding)
        ]
        header = ["test", "data", "paper", "ours (95 % interval)", "verdict", "behind the ratio"]
        return f"### {claim}. {self.claims[claim][0]}\n\n{_table(header, rows)}"

    def write(self, folder: Path) -> Path:
        """Write the verdicts to claims.md, and every test and figure to claims/.

        Parameters
        ----------
        folder : pathlib.Path
            Where to write. A claims.md that is already there keeps all but its table of verdicts.

        Returns
        -------
        pathlib.Path
            The path of claims.md.
        """
        page = folder / "claims.md"
        before, after = text_around_results(page)
        (folder / _EVIDENCE).mkdir(parents=True, exist_ok=True)
        for paper, figure in self.figures.items():
            figure.savefig(folder / _EVIDENCE / f"paper-{paper.lower()}.png", dpi=80)
        (folder / _EVIDENCE / "results.md").write_text(self.details() + "\n", encoding="utf-8")
        page.write_text(f"{before}{_START}\n\n{self.summary()}\n\n{_END}{after}", encoding="utf-8")
        return page


def text_around_results(page: Path) -> tuple[str, str]:
    """The page's text before and after its results."""
    if not page.exists():
        return "# The papers' claims\n\n", "\n"
    parts = re.fullmatch(f"(.*){_START}.*{_END}(.*)", page.read_text(encoding="utf-8"), re.DOTALL)
    if parts is None:
        raise ValueError(f"{page} exists and has no lines {_START} and {_END} to write between.")
    return parts[1], parts[2]


def _verdict(finding: ClaimFinding) -> str:
    return f"**{finding.verdict}**" if finding.deciding else finding.verdict


def _paper(finding: ClaimFinding) -> str:
    if not finding.testable:
        return ""
    return f"< {finding.limit:g}" if finding.paper is None else _number(finding.paper)


def _ratio(finding: ClaimFinding) -> str:
    if (ratio := finding.ratio) is None:
        return ""
    return f"{_number(ratio.value)} ({_number(ratio.low)} to {_number(ratio.high)})"


def _number(value: float) -> str:
    if 0 < value < 0.1:
        return f"{value:.2g}"
    return f"{value:.{2 if value < 10 else 0}f}".replace("inf", "∞")


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
