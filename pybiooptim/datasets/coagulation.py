"""A simulated coagulation stage of a waterworks."""

import numpy as np
import pandas as pd

from pybiooptim._parameters import make_rng
from pybiooptim._types import Seed
from pybiooptim.datasets._simulation import (
    Simulation,
    assemble,
    bell,
    between,
    monod,
    noisy,
    wander,
)

_ROWS = 1263


def simulate_coagulation(random_state: Seed = 0) -> Simulation:
    """Simulate a year of coagulant dosing at a waterworks, in the shape of paper E's data.

    Summer storms bring turbidity and organic matter, which set the demand for coagulant; cold
    water and a pH off the optimum raise it. The operators dose near the demand, and the turbidity
    left before the filters depends on how near, and on the settling time.

    Parameters
    ----------
    random_state : int or numpy.random.Generator, default 0
        The seed. Another one gives another record of the same process.

    Returns
    -------
    Simulation
        1263 dated rows. The target is the coagulant dose, in mg/L.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> plant = pbo.datasets.simulate_coagulation()
    >>> plant.target, plant.X.shape
    ('dose', (1263, 8))
    """
    rng = make_rng(random_state)
    date = pd.date_range("2022-03-01", periods=_ROWS, freq="7h")
    summer = -np.cos(2 * np.pi * (date.day_of_year.to_numpy() - 20) / 365)
    storm = 0.7 * summer + 0.8 * wander(rng, _ROWS, 8)
    temperature = between(6, 28, 1.7 * summer + 0.3 * wander(rng, _ROWS, 20))
    turbidity = between(2, 150, 1.1 * storm - 2.2)
    organics = between(0.8, 5, 0.6 * storm + 0.7 * wander(rng, _ROWS, 15) - 0.5)
    conductivity = between(220, 460, -0.6 * storm + 0.6 * wander(rng, _ROWS, 40))
    ph = between(7.2, 8.5, -0.3 * storm + 0.8 * wander(rng, _ROWS, 25))
    flow = between(2400, 4400, 0.4 * summer + 0.8 * wander(rng, _ROWS, 3))
    lag = noisy(rng, 60 * 6000 / flow, 0.03)  # minutes in a basin of 6000 m³
    efficiency = 1.015 ** (temperature - 20) * bell(ph, 7.2, 1.6) * (conductivity / 340) ** 0.15
    demand = (2 + 1.5 * turbidity**0.55 + 1.6 * organics) / efficiency
    dose = demand * (110 / lag) ** 0.25 * np.exp(0.06 * wander(rng, _ROWS, 5))
    settled = 0.2 + turbidity**0.5 * np.exp(-0.036 * lag * monod((dose / demand) ** 4, 0.8))
    inputs = {
        "water_temperature": temperature + rng.normal(0, 0.1, _ROWS),
        "conductivity": noisy(rng, conductivity, 0.01),
        "ph": ph + rng.normal(0, 0.02, _ROWS),
        "cod_mn": noisy(rng, organics, 0.03),
        "raw_turbidity": noisy(rng, turbidity, 0.03),
        "flow": noisy(rng, flow, 0.01),
        "settling_lag": lag,
        "settled_turbidity": noisy(rng, settled, 0.03),
    }
    return assemble("coagulation", {"date": date}, inputs, "dose", noisy(rng, dose, 0.01), dose)
