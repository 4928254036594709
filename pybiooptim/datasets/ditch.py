"""A simulated oxidation ditch, as paper B's short table and as a timed plant record."""

import numpy as np
import pandas as pd

from pybiooptim._parameters import check_integer, make_rng
from pybiooptim._types import Floats, Seed
from pybiooptim.datasets._simulation import Simulation, assemble, between, monod, noisy, wander

_STEPS_A_DAY = 12
_DEAD_STEPS = 3  # six hours in the settler
_SETTLING_IN = 5 * _STEPS_A_DAY


def simulate_ditch(random_state: Seed = 0) -> Simulation:
    """Simulate an oxidation ditch at a sewage works, in the shape of paper B's data.

    Sludge removes degradable COD by Monod kinetics; inert COD and poorly settling solids pass.
    Values are daily means. As in the paper, the flow matters but is not recorded.

    Parameters
    ----------
    random_state : int or numpy.random.Generator, default 0
        The seed. Another one gives another record of the same process.

    Returns
    -------
    Simulation
        82 days, drawn from 19 months. The target is the effluent's COD, in mg/L.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> plant = pbo.datasets.simulate_ditch()
    >>> plant.target, plant.X.shape
    ('out_cod', (82, 7))
    """
    rng = make_rng(random_state)
    days = np.sort(rng.choice(577, 82, replace=False))
    signals = {
        name: values.reshape(-1, _STEPS_A_DAY).mean(axis=1)[days]
        for name, values in _run_ditch(rng, 577).items()
    }
    names = ["water_temperature", "in_ss", "in_cod", "in_ammonia", "mlss", "mlvss", "sv30"]
    inputs = {name: noisy(rng, signals[name], 0.02) for name in names}
    cod = signals["out_cod"]
    return assemble("oxidation ditch", {"day": days}, inputs, "out_cod", noisy(rng, cod, 0.08), cod)


def simulate_plant_record(
    random_state: Seed = 0, days: int = 120, *, fouled_from: int | None = None
) -> Simulation:
    """Simulate the oxidation ditch as its plant would log it, to try a soft sensor on.

    The effluent answers six hours late, and drifts with an inert share that nobody measures. The
    lab samples at 08:00 and 20:00, misses one sample in twenty, and reports eight hours later.

    Parameters
    ----------
    random_state : int or numpy.random.Generator, default 0
        The seed. Another one gives another record of the same process.
    days : int, default 120
        The length of the record.
    fouled_from : int, default None
        The day after which the `in_cod` probe fouls. Within two more days it reads a tenth of the
        truth, while the plant runs as before. None keeps the probe clean.

    Returns
    -------
    Simulation
        Dated readings, two hours apart. The target is the effluent's COD, in mg/L, which is empty
        on the rows that have no lab sample.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> plant = pbo.datasets.simulate_plant_record()
    >>> plant.target, plant.X.shape
    ('out_cod', (1440, 7))
    """
    check_integer("days", days, 1)
    rng = make_rng(random_state)
    signals = _run_ditch(rng, days)
    date = pd.date_range("2025-01-01", periods=days * _STEPS_A_DAY, freq="2h")
    names = ["flow", "water_temperature", "in_ss", "in_cod", "in_ammonia", "mlss", "oxygen"]
    inputs = {name: noisy(rng, signals[name], 0.015) for name in names}
    if fouled_from is not None:
        check_integer("fouled_from", fouled_from, 0)
        day = np.arange(len(date)) / _STEPS_A_DAY
        inputs["in_cod"] *= np.interp(day, [fouled_from, fouled_from + 2], [1, 0.1])
    cod = signals["out_cod"]
    sampled = date.hour.isin([8, 20]) & (rng.random(len(date)) > 0.05)
    lab = np.where(sampled, noisy(rng, cod, 0.03), np.nan)
    return assemble("plant record", {"date": date}, inputs, "out_cod", lab, cod, lab_delay="8h")


def _disturbances(rng: np.random.Generator, steps: int) -> dict[str, Floats]:
    day = (np.arange(steps) - _SETTLING_IN) / _STEPS_A_DAY

    def over(days: float) -> Floats:
        return wander(rng, steps, days * _STEPS_A_DAY)

    rhythm, industry, sludge = np.sin(2 * np.pi * (day - 0.3)), over(1.5), over(12)
    season = -np.cos(2 * np.pi * (day - 25) / 365)
    mlss = between(2226, 6226, 1.2 * sludge)
    return {
        "flow": between(2000, 4600, 0.6 * rhythm + 0.7 * over(2)),
        "water_temperature": between(9, 31, 1.6 * season + 0.3 * over(5)),
        "in_ss": between(139, 1062, 0.8 * industry + 0.9 * over(1) - 0.8),
        "in_cod": between(109, 694, 1.1 * industry + 0.5 * over(0.5) + 0.3 * rhythm - 0.2),
        "in_ammonia": between(12, 50, 0.6 * industry + over(3)),
        "mlss": mlss,
        "mlvss": mlss * between(0.5, 0.58, over(20)),
        "sv30": between(12, 93, 0.8 * sludge + 0.9 * over(15) - 0.3 * season),
        "oxygen": between(0.6, 3.4, over(1) - 0.4 * industry),
        "inert_share": between(0.04, 0.08, over(40)),
    }


def _run_ditch(rng: np.random.Generator, days: int) -> dict[str, Floats]:
    steps = days * _STEPS_A_DAY + _SETTLING_IN
    plant = _disturbances(rng, steps)
    renewal = 2 * plant["flow"] / 40_000  # the share of the ditch replaced in one step
    capacity = (
        0.45
        * plant["mlvss"]
        * 1.05 ** (plant["water_temperature"] - 20)
        * monod(plant["oxygen"], 0.5)
        * (1 - 0.4 * monod(plant["in_ammonia"], 40))
    )
    inert_feed = plant["inert_share"] * plant["in_cod"]
    degradable, inert, dissolved = 15.0, 15.0, np.empty(steps)
    for step, feed in enumerate(plant["in_cod"] - inert_feed):
        # An implicit step, since the sludge acts much faster than the two hours between rows.
        removal = capacity[step] / (60 + degradable)
        degradable = (degradable + renewal[step] * feed) / (1 + renewal[step] + removal)
        inert += renewal[step] * (inert_feed[step] - inert)
        dissolved[step] = degradable + inert
    sludge_index = 10_000 * plant["sv30"] / plant["mlss"]
    solids = (2 + 0.008 * plant["in_ss"]) * (sludge_index / 120) ** 1.2 * plant["flow"] / 3300
    plant["out_cod"] = np.roll(dissolved + solids, _DEAD_STEPS)
    return {name: values[_SETTLING_IN:] for name, values in plant.items()}
