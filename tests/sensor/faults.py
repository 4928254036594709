"""What goes wrong at a plant, put into a healthy record from one row on.

The property tests use these on a simulated plant, and the benchmark on real ones.
"""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

LAB_VALUES_ALLOWED = 5


@dataclass(frozen=True)
class Plant:
    table: pd.DataFrame  # with the true value of every row in "truth"
    target: str
    time: str
    inputs: list[str]
    probe: str  # the input that fails
    delay: float
    start: int  # the label of the first faulty row

    @property
    def after(self):
        return self.table.index >= self.start

    def changed(self, **columns):
        """The plant with new values in some columns, from the start of the fault on."""
        table = self.table.copy()
        for name, values in columns.items():
            table[name] = table[name].astype(float).mask(self.after, values)
        return replace(self, table=table)

    @property
    def readings(self):
        return self.table[self.probe]

    @property
    def samples(self):
        return self.table.index[self.after & self.table[self.target].notna()]


def healthy(plant, rng):
    return plant


def frozen_probe(plant, rng):
    return plant.changed(**{plant.probe: plant.readings.loc[: plant.start].dropna().iloc[-1]})


def all_probes_frozen(plant, rng):
    return plant.changed(**plant.table.loc[: plant.start, plant.inputs].ffill().iloc[-1])


def dead_probe(plant, rng):
    return plant.changed(**{plant.probe: rng.choice([0.0, -9999.0])})


def silent_probe(plant, rng):
    return plant.changed(**{plant.probe: np.nan})


def fouled_probe(plant, rng):
    return plant.changed(**{plant.probe: 0.7 * plant.readings})


def drifting_probe(plant, rng):
    ramp = np.cumsum(plant.after) / plant.after.sum()
    drift = rng.choice([-3, 3]) * plant.readings.std() * ramp
    return plant.changed(**{plant.probe: plant.readings + drift})


def noisy_probe(plant, rng):
    noise = rng.uniform(0.5, 2) * plant.readings.std() * rng.normal(size=len(plant.table))
    return plant.changed(**{plant.probe: plant.readings + noise})


def outages(plant, rng):
    length = rng.integers(5, 30)
    lost = plant.after & ((plant.table.index - plant.start) % (4 * length) < length)
    return replace(plant, table=plant.table[~lost])


def slower_logging(plant, rng):
    kept = ~plant.after | (plant.table.index % 2 == 0)
    return replace(plant, table=plant.table[kept])


def target_step(plant, rng):
    step = rng.choice([-1, 1]) * rng.choice([2, 20]) * plant.table["truth"].std()
    return plant.changed(**{name: plant.table[name] + step for name in (plant.target, "truth")})


def other_units(plant, rng):
    factor = rng.choice([0.001, 1000])
    return plant.changed(**{name: plant.table[name] * factor for name in (plant.target, "truth")})


def typos(plant, rng):
    """Two in a row, which look like a real step, and a few on their own."""
    slipped = [*plant.samples[:2], *rng.choice(plant.samples, 2)]
    values = plant.table[plant.target]
    return plant.changed(**{plant.target: values.mask(values.index.isin(slipped), 10 * values)})


def late_and_repeated_rows(plant, rng):
    table = plant.table
    again = table[plant.after].sample(frac=0.2, random_state=rng)
    mixed = pd.concat([table[plant.after], again]).sample(frac=1, random_state=rng)
    return replace(plant, table=pd.concat([table[~plant.after], mixed]))


SEEN_IN_READINGS = [
    frozen_probe, all_probes_frozen, dead_probe, silent_probe, outages, late_and_repeated_rows,
]  # fmt: skip
SEEN_BY_THE_LAB = [
    fouled_probe, drifting_probe, noisy_probe, slower_logging, target_step, other_units, typos,
]  # fmt: skip
FAULTS = [healthy, *SEEN_IN_READINGS, *SEEN_BY_THE_LAB]


def outcome(sensor, plant, faults, rng):
    """Counts over the complete rows from the fault on, and the delay before the first warning."""
    faulty = reduce(lambda so_far, fault: fault(so_far, rng), faults, plant)
    table = faulty.table
    said = sensor.replay(table.drop(columns="truth"))
    time, ok = table[plant.time].to_numpy(), (said["status"] == "ok").to_numpy()
    due = np.unique(time[faulty.after & table[plant.target].notna()]) + plant.delay
    judged = faulty.after & table["truth"].notna().to_numpy()
    judged &= plant.table[plant.inputs].notna().all(axis=1)[table.index].to_numpy()
    if set(faults) & set(SEEN_BY_THE_LAB):
        judged &= time >= due[LAB_VALUES_ALLOWED - 1]
    held = ((said["lower"] <= table["truth"]) & (table["truth"] <= said["upper"])).to_numpy()
    was_ok = sensor.replay(plant.table.drop(columns="truth"))["status"][table.index] == "ok"
    warned = time[faulty.after & ~ok & was_ok.to_numpy()].min(initial=np.iinfo(int).max)
    is_warned = warned <= time.max()
    return {
        "rows": judged.sum(),
        "ok": (judged & ok).sum(),
        "held": (judged & ok & held).sum(),
        "rows to warn": (faulty.after & (time < warned)).sum() if is_warned else np.nan,
        "lab values to warn": (due <= warned).sum() if is_warned else np.nan,
    }
