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
    kinds = {name: _kind(dtype) for name, dtype in table.dtypes.items()}
    dated = [name for name, kind in kinds.items() if kind == "date"]
    time = time or (dated[0] if len(dated) == 1 else None)
    if target and kinds[target] != "number":
        raise ValueError(f"The target {target!r} must hold numbers, but holds {kinds[target]}.")
    rows = table.copy(deep=False)
    rows.attrs = {}  # pandas would copy them at every step
    rows = rows.sort_values([key for key in (batch, time) if key], kind="stable")
    run = pd.factorize(rows[batch])[0] if batch else np.zeros(len(rows))
    # Plain arrays, since pandas' cost for each call adds up over thousands of columns.
    names = [name for name, kind in kinds.items() if kind == "number"]
    values = rows[names].to_numpy(float, na_value=np.nan).T
    numbers = dict(zip(names, np.where(np.isfinite(values), values, np.nan), strict=True))
    signals = {name: own for name, own in numbers.items() if name not in (time, batch)}
    findings = [
        *(_time_findings(rows[time], run) if time else ()),
        *_signal_findings(signals, run, rows.index),
        *_odd_rows(pd.DataFrame(signals, rows.index)),
    ]
    others = {name: own for name, own in numbers.items() if name not in (target, batch)}
    described = [
        {"column": name, "kind": kind}
        | _describe(numbers[name] if name in numbers else rows[name], kind)
        for name, kind in kinds.items()
    ]
    ranking = _ranking(others, numbers[target]) if target else None
    return Survey(len(rows), pd.DataFrame(described, dtype=object), findings, ranking)


def _kind(dtype: Any) -> str:
    return _KINDS.get(dtype.kind, "text")


def _describe(values: Any, kind: str) -> dict[str, Any]:
    is_missing = np.asarray(pd.isna(values))
    known = values[~is_missing]
    ordered, is_number = kind != "text" and len(known), kind == "number" and len(known)
    low, median, high = np.quantile(known, [0.25, 0.5, 0.75]) if is_number else (0, None, 0)
    reach = _FAR_OUT * (high - low)
    outliers = np.count_nonzero((known < low - reach) | (known > high + reach)) if reach else 0
    return {
        "missing": len(values) - len(known),
        "longest_gap": int(_run_lengths(is_missing)[is_missing].max(initial=0)),
        "least": known.min() if ordered else None,
        "median": median,
        "greatest": known.max() if ordered else None,
        "outliers": int(outliers) if is_number else None,
    }


def _run_lengths(*series: np.ndarray) -> np.ndarray:
    """For each row, the length of the stretch that it lies in, over which no series changes."""
    changes = np.any([own[1:] != own[:-1] for own in series], axis=0)
    stretch = np.append(0, changes.cumsum())[: len(series[0])]
    return np.bincount(stretch)[stretch]


def _time_findings(times: pd.Series, run: np.ndarray) -> list[str]:
    if _kind(times.dtype) == "text":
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


def _signal_findings(signals: dict[Any, np.ndarray], run: np.ndarray, index: pd.Index) -> list[str]:
    idle: dict[str, list[str]] = {"Empty": [], "Constant": []}
    findings = []
    for name, values in signals.items():
        filled = np.flatnonzero(~np.isnan(values))
        if not len(filled) or np.ptp(values[filled]) == 0:
            idle["Constant" if len(filled) else "Empty"].append(str(name))
            continue
        lengths = _run_lengths(values[filled], run[filled])
        start, longest = filled[lengths.argmax()], int(lengths.max())
        # A set point or a coarse instrument repeats itself all the time, which is no fault.
        others = lengths[lengths < longest]
        if longest * ((1 / others).mean() if len(others) else 1) >= _FEWEST_STUCK:
            findings.append(
                f"{name} may be stuck: it stays at {values[start]:.5g} for {longest:,} readings "
                f"from row {index[start] + 1:,}."
            )
    return [f"{word}: {', '.join(names)}." for word, names in idle.items() if names] + findings


def _odd_rows(signals: pd.DataFrame) -> list[str]:
    """Rows that break the pattern of the well-filled columns, though each value may look usual."""
    rows = signals.loc[:, signals.notna().mean() >= 0.8].dropna()
    x = rows.loc[:, rows.max() > rows.min()].to_numpy()
    if x.shape[1] < 2 or len(x) < 5 * x.shape[1]:
        return []
    scores = PCAOutlierDetector(confidence=0.999).fit(x).decision_function(x)
    odd = rows.index[np.argsort(scores)][: np.count_nonzero(scores < 0)]
    worst = ", ".join(str(row + 1) for row in odd[:5])
    text = (
        f"{len(odd):,} row(s) lie far from the others by principal components. Furthest: {worst}."
    )
    return [text] if len(odd) else []


def _ranking(columns: dict[Any, np.ndarray], target: np.ndarray) -> pd.DataFrame:
    """By rank correlation on the same row, which neither a wild value nor a curve spoils."""
    is_known = ~np.isnan(target)
    x = np.reshape([own[is_known] for own in columns.values()], (len(columns), is_known.sum())).T
    pairs = x, np.where(np.isnan(x), np.nan, target[is_known, None])
    x, y = (ranks - ranks.mean() for ranks in (pd.DataFrame(own).rank() for own in pairs))
    correlation = (x * y).sum() / np.sqrt((x**2).sum() * (y**2).sum())
    ranking = pd.DataFrame(
        {"column": list(columns), "rank_correlation": correlation, "pairs": x.count()}
    )
    ranking = ranking[ranking["pairs"] >= _FEWEST_PAIRS].dropna()
    return ranking.sort_values("rank_correlation", key=abs, ascending=False, kind="stable")
