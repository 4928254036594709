"""The findings as Markdown tables, and the files of a run."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from pybiooptim.claims.cases import SIMULATED
from pybiooptim.claims.experiment import DEFAULTS, Finding

_START, _END = "<!-- results start -->", "<!-- results end -->"


@dataclass(frozen=True)
class Report:
    """A run's findings and figures. `claims` has each claim's words and the paper's figure."""

    claims: dict[str, tuple[str, str]]
    findings: list[Finding]
    figures: dict[str, Figure]
    conditions: str

    def summary(self) -> str:
        """For each paper, its claims and a table of their main tests."""
        parts = [self.conditions]
        for paper in self.figures:
            claims = {key: words for key, words in self.claims.items() if key[0] == paper}
            found = [f for f in self.findings if f.claim in claims and f.headline]
            parts += [
                f"### Paper {paper}",
                "\n".join(
                    f"- **{key}** {words} ({size})." for key, (words, size) in claims.items()
                ),
                _side_by_side(sorted(found, key=lambda finding: finding.claim)),
                f"![Paper {paper}'s figures, on simulated data](claims/paper-{paper.lower()}.png)",
            ]
        rows = [[f.case, f.test, _ratio(f), f.detail] for f in self.findings if f.claim == DEFAULTS]
        header = ["data", "ratio of test RMSE", "value (95 % interval)", "behind the ratio"]
        return "\n\n".join(
            [*parts, "### The defaults against the papers' methods", _table(header, rows)]
        )

    def details(self) -> str:
        """Every finding, with the other readings of the papers."""
        parts = [
            "# Every test of the papers' claims",
            "[The method](../claims.md).",
            self.conditions,
        ]
        header = ["test", "data", "paper", "ours (95 % interval)", "verdict", "behind the ratio"]
        for claim, (words, _) in self.claims.items():
            rows = [
                [f.test, f.case, _paper(f), _ratio(f), f.verdict, f.detail]
                for f in self.findings
                if f.claim == claim
            ]
            parts += [f"## {claim}. {words}", _table(header, rows)]
        return "\n\n".join(parts)

    def write(self, folder: Path) -> Path:
        """Write claims.md and the folder claims/. An existing page keeps all but its results."""
        page = folder / "claims.md"
        before, after = surroundings(page)
        (folder / "claims").mkdir(parents=True, exist_ok=True)
        for paper, figure in self.figures.items():
            figure.savefig(folder / "claims" / f"paper-{paper.lower()}.png", dpi=80)
        (folder / "claims" / "results.md").write_text(self.details() + "\n", encoding="utf-8")
        page.write_text(f"{before}{_START}\n\n{self.summary()}\n\n{_END}{after}", encoding="utf-8")
        return page


def surroundings(page: Path) -> tuple[str, str]:
    """The page's text before and after its results."""
    if not page.exists():
        return "# The papers' claims\n\n", "\n"
    parts = re.fullmatch(f"(.*){_START}.*{_END}(.*)", page.read_text(encoding="utf-8"), re.DOTALL)
    if parts is None:
        raise ValueError(f"{page} exists and has no lines {_START} and {_END} to write between.")
    return parts[1], parts[2]


def _side_by_side(findings: list[Finding]) -> str:
    cases = list(dict.fromkeys(finding.case for finding in findings))
    tests: dict[tuple[str, str, str], dict[str, str]] = {}
    for f in findings:
        cell = f"{_ratio(f)} **{f.verdict}**" if f.ratio else f.verdict
        tests.setdefault((f.claim, f.test, _paper(f)), {})[f.case] = cell
    names = [case if case == SIMULATED else f"real: {case}" for case in cases]
    rows = [[*key, *(cells.get(case, "") for case in cases)] for key, cells in tests.items()]
    return _table(["claim", "ratio", "paper", *names], rows)


def _paper(finding: Finding) -> str:
    if not finding.testable:
        return ""
    return f"< {finding.limit:g}" if finding.paper is None else _number(finding.paper)


def _ratio(finding: Finding) -> str:
    if (ratio := finding.ratio) is None:
        return ""
    return f"{_number(ratio.value)} ({_number(ratio.low)} to {_number(ratio.high)})"


def _number(value: float) -> str:
    if 0 < value < 0.1:
        return f"{value:.2g}"
    return f"{value:.{2 if value < 10 else 0}f}".replace("inf", "∞")


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
