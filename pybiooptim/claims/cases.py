"""The data on which each paper's claims are run."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pybiooptim import datasets
from pybiooptim.analysis.splitters import Split
from pybiooptim.comparison.rows import ComparedRows, usable_rows
from pybiooptim.comparison.splits import SplitPlan
from pybiooptim.comparison.statistics import Reuse
from pybiooptim.comparison.trials import Draw

SIMULATED = "simulated"

_SIMULATORS = {
    "A": datasets.simulate_compost,
    "B": datasets.simulate_ditch,
    "C": datasets.simulate_fermenter,
    "D": datasets.simulate_digester,
    "E": datasets.simulate_coagulation,
}


@dataclass(frozen=True)
class _Table:
    file: str
    target: str
    inputs: str
    batch: str | None = None
    most_rows: int | None = None  # evenly spaced
    periods: int | None = None  # consecutive periods stand in for batches


_REAL = {
    "A": {
        "compost": _Table(
            "compost_maturity",
            "gi_pct",
            "day temperature mc_pct ph ec_ms_cm c_n_ratio ammonia_mg_kg nitrate_mg_kg",
        )
    },
    "B": {
        "ditch": _Table(
            "wwtp_china_ditch",
            "out_cod",
            "in_flow in_nh3n in_cod in_tn in_tp mlss do_aerobic_end",
            most_rows=82,
        )
    },
    "C": {
        "yeast": _Table(
            "ferm_yeast",
            "biomass_g_l",
            "time_h temp_c stirrer_rpm ph do_pct base_total_ml feed_total offgas_co2_pct",
            "batch",
        ),
        "E. coli": _Table(
            "ferm_ecoli_trp",
            "cdw_avg_g_l",
            "time_h liquid_volume feed_volume base_volume formed_co2 consumed_o2",
            "batch",
        ),
    },
    "D": {
        "digesters": _Table(
            "biogas_muscatine",
            "biogas_cfm",
            "dig1_t_degf dig1_ph v_twas_gal v_ps_gal v_hsw_gal fog_gal",
            "period",
            periods=4,
        )
    },
    "E": {
        "jar tests": _Table(
            "jar_tests_edwards",
            "dose_mmol_l",
            "raw_toc raw_uv254 raw_alkalinity raw_turbidity raw_ph coag_ph settled_toc",
        )
    },
}

Splitter = Callable[[ComparedRows, int], Split]


@dataclass(frozen=True, eq=False)
class Case:
    """A table for each seed: a fresh simulation, or the same real one."""

    name: str
    tables: list[ComparedRows]

    def draws(self, split: Splitter) -> list[Draw]:
        return [Draw(seed, rows, split(rows, seed)) for seed, rows in enumerate(self.tables)]

    def reuse(self, draws: list[Draw]) -> Reuse:
        if self.name == SIMULATED:
            return Reuse(np.arange(len(draws)), 0.0, len(draws))
        seeds, splits = [draw.seed for draw in draws], [draw.split for draw in draws]
        return SplitPlan(seeds, splits, "", int(self.tables[0].units.max()) + 1).reuse


def load_cases(paper: str, seeds: int, data_dir: Path | None) -> list[Case]:
    """The paper's simulated process and, given their folder, the nearest real tables."""
    plants = map(_SIMULATORS[paper], range(seeds))
    tables = [usable_rows(p.table, p.target, p.inputs, None, p.batch) for p in plants]
    real = {} if data_dir is None else {n: _read(data_dir, t) for n, t in _REAL[paper].items()}
    return [Case(SIMULATED, tables), *(Case(name, [rows] * seeds) for name, rows in real.items())]


def random_rows(test_share: float) -> Splitter:
    """The split of papers A and E."""

    def split(rows: ComparedRows, seed: int) -> Split:
        order = np.random.default_rng(seed).permutation(len(rows.y))
        tested = round(test_share * len(order))
        return np.sort(order[tested:]), np.sort(order[:tested])

    return split


def _read(data_dir: Path, source: _Table) -> ComparedRows:
    path = data_dir / "tables" / f"{source.file}.csv"
    if not path.is_file():
        raise ValueError(f"The folder of real data has no {path}.")
    table = pd.read_csv(path)
    if source.most_rows:
        table = table.iloc[np.linspace(0, len(table) - 1, source.most_rows).round().astype(int)]
    if source.periods:
        table["period"] = np.arange(len(table)) * source.periods // len(table)
    return usable_rows(table, source.target, source.inputs.split(), None, source.batch)
