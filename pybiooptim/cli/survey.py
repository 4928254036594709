"""What `inspect` finds in a table. Nothing is changed or removed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._columns import find_column
from pybiooptim.analysis import PCAOutlierDetector

# Tukey's "far out": this many interquartile ranges beyond a quartile.
_FAR_OUT = 3.0
_FEWEST_STUCK = 10
_GAP_STEPS = 3
_FEWEST_PAIRS = 5
_KINDS = {"M": "date", "m": "duration", **dict.fromkeys("biuf", "number")}


@dataclass(frozen=True)
class Survey:
    rows: int
    columns: pd.DataFrame
    findings: list[str]
    ranking: pd.DataFrame | None


def survey(table: pd.DataFrame, target: Any, time: Any, batch: Any) -> Survey:
    """Without `time`, the only column of dates serves, or else the order of the rows."""
    target, time, batch = (name and find_column(table, name) for name in (target, time, batch))
    dated = [name for name in table if table[name].dtype.kind == "M"]
    time = time or (dated[0] if len(dated) == 1 else None)
    rows = table.sort_values([key for key in (batch, time) if key], kind="stable")
    rows.attrs = {}  # pandas would copy them at every step
    run = pd.Series(pd.factorize(rows[batch])[0] if batch else 0, rows.index)
    numbers = rows.loc[:, [_kind(rows[name]) == "number" for name in rows]].astype(float)
    numbers = numbers.where(np.isfinite(numbers))
    signals = numbers.drop(columns=[time, batch], errors="ignore")
    findings = [
        *(_time_findings(rows[time], run) if time else ()),
        *_signal_findings(signals, run),
        *_odd_rows(signals),
    ]
    if target and target not in numbers:
        raise ValueError(
            f"The target {target!r} must hold numbers, but holds {_kind(rows[target])}."
        )
    others = numbers.drop(columns=[target, batch], errors="ignore")
    ranking = _ranking(others, numbers[target]) if target else None
    columns = pd.DataFrame(
        [_describe(numbers.get(name, rows[name])) for name in rows], dtype=object
    )
    return Survey(len(rows), columns, findings, ranking)


def _kind(values: pd.Series) -> str:
    return _KINDS.get(values.dtype.kind, "text")


def _describe(values: pd.Series) -> dict[str, Any]:
    known, kind = values.dropna(), _kind(values)
    ordered, is_number = kind != "text" and len(known), kind == "number" and len(known)
    return {
        "column": values.name,
        "kind": kind,
        "missing": len(values) - len(known),
        "longest_gap": int(_run_lengths(values.notna())[values.isna()].to_numpy().max(initial=0)),
        "least": known.min() if ordered else None,
        "median": known.median() if is_number else None,
        "greatest": known.max() if ordered else None,
        "outliers": _count_outliers(known) if is_number else None,
    }


def _run_lengths(values: pd.Series, run: pd.Series | None = None) -> pd.Series:
    """For each row, the length of the stretch of equal values that it lies in."""
    starts = values != values.shift()
    stretch = (starts if run is None else starts | (run != run.shift())).cumsum().to_numpy()
    return pd.Series(np.bincount(stretch)[stretch], values.index)


def _count_outliers(values: pd.Series) -> int:
    low, high = values.quantile([0.25, 0.75])
    reach = _FAR_OUT * (high - low)
    return int((~values.between(low - reach, high + reach)).sum()) if reach else 0


def _time_findings(times: pd.Series, run: pd.Series) -> list[str]:
    if _kind(times) == "text":
        raise ValueError(f"The time column {times.name!r} holds neither dates nor numbers.")
    steps = times.groupby(run).diff().dropna()
    moving = steps[steps != steps * 0]
    findings = []
    if repeats := len(steps) - len(moving):
        findings.append(f"{repeats:,} row(s) repeat the time of the row before.")
    gaps = moving[moving > _GAP_STEPS * moving.median()] if len(moving) else moving
    if len(gaps):
        findings.append(
            f"{times.name} has {len(gaps):,} gap(s) of over {_GAP_STEPS} usual steps. The longest, "
            f"of {gaps.max()}, ends at {times[gaps.idxmax()]}."
        )
    return findings


def _signal_findings(signals: pd.DataFrame, run: pd.Series) -> list[str]:
    distinct, findings = signals.nunique(), []
    for word, count in (("Empty", 0), ("Constant", 1)):
        if names := [str(name) for name in signals if distinct[name] == count]:
            findings.append(f"{word}: {', '.join(names)}.")
    for name in distinct.index[distinct > 1]:
        values = signals[name].dropna()
        lengths = _run_lengths(values, run[values.index])
        start, longest = lengths.idxmax(), int(lengths.max())
        # A set point or a coarse instrument repeats itself all the time, which is no fault.
        usual = (1 / lengths[lengths < longest]).mean()
        if longest >= _FEWEST_STUCK and not longest * usual < _FEWEST_STUCK:
            findings.append(
                f"{name} may be stuck: it stays at {values[start]:.5g} for {longest:,} readings "
                f"from row {start + 1:,}."
            )
    return findings


def _odd_rows(signals: pd.DataFrame) -> list[str]:
    """Rows that break the pattern of the well-filled columns, though each value may look usual."""
    rows = signals.loc[:, signals.notna().mean() >= 0.8].dropna()
    x = rows.loc[:, rows.nunique() > 1].to_numpy()
    if x.shape[1] < 2 or len(x) < 5 * x.shape[1]:
        return []
    scores = PCAOutlierDetector(confidence=0.999).fit(x).decision_function(x)
    odd = rows.index[np.argsort(scores)][: np.count_nonzero(scores < 0)]
    worst = ", ".join(str(row + 1) for row in odd[:5])
    text = (
        f"{len(odd):,} row(s) lie far from the others by principal components. Furthest: {worst}."
    )
    return [text] if len(odd) else []


def _ranking(columns: pd.DataFrame, target: pd.Series) -> pd.DataFrame:
    """By rank correlation on the same row, which neither a wild value nor a curve spoils."""
    records = []
    for name in columns:
        both = columns[name].notna() & target.notna()
        x, y = columns[name][both], target[both]
        if len(x) >= _FEWEST_PAIRS and x.nunique() > 1 and y.nunique() > 1:
            records.append((name, x.rank().corr(y.rank()), len(x)))
    ranking = pd.DataFrame(records, columns=["column", "rank_correlation", "pairs"])
    return ranking.sort_values("rank_correlation", key=abs, ascending=False, kind="stable")
