"""A simulated anaerobic digester."""

import numpy as np

from pybiooptim._parameters import make_rng
from pybiooptim._types import Floats, Seed
from pybiooptim.datasets._simulation import (
    Simulation,
    assemble,
    bell,
    between,
    monod,
    noisy,
    wander,
)

_DAYS, _BATCHES, _STEPS_A_DAY = 40, 4, 8


def simulate_digester(random_state: Seed = 0) -> Simulation:
    """Simulate an anaerobic digester on cattle manure near 55 °C, in the shape of paper D's data.

    Solids break down into acids, which lower the pH, and methanogens turn the acids into gas. The
    paper gives the number of batches but not their length.

    Parameters
    ----------
    random_state : int or numpy.random.Generator, default 0
        The seed. Another one gives another record of the same process.

    Returns
    -------
    Simulation
        Four batches of 40 days. The target is the biogas, in m³/day.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> plant = pbo.datasets.simulate_digester()
    >>> plant.target, plant.X.shape
    ('biogas', (160, 5))
    """
    rng = make_rng(random_state)
    shape = (_DAYS, _BATCHES)
    temperature = between(50, 58, wander(rng, shape, 5))
    feed = between(20, 50, wander(rng, shape, 6))
    discharge = noisy(rng, 0.95 * feed, 0.06)
    feed_solids = between(7, 11, wander(rng, shape, 10))
    ph, solids, gas = _run_tanks(temperature, feed, discharge, feed_solids)
    inputs = {
        "temperature": temperature + rng.normal(0, 0.1, shape),
        "ph": ph + rng.normal(0, 0.02, shape),
        "solids": noisy(rng, solids, 0.01),
        "feed": noisy(rng, feed, 0.01),
        "discharge": noisy(rng, discharge, 0.01),
    }
    batch, day = np.meshgrid(np.arange(1, _BATCHES + 1), np.arange(1, _DAYS + 1))
    keys = {"batch": batch, "day": day}
    return assemble("digester", keys, inputs, "biogas", noisy(rng, gas, 0.02), gas)


def _run_tanks(temperature: Floats, feed: Floats, discharge: Floats, feed_solids: Floats) -> Floats:
    """pH, solids (%) and gas, each (days, batches). Half of the fed solids can be digested."""
    digestible, inert, acids, volume = (np.full(_BATCHES, v) for v in (1.0, 4.5, 0.15, 500.0))
    states = []
    for warmth, fed, drawn, strength in zip(temperature, feed, discharge, feed_solids, strict=True):
        gas = np.zeros(_BATCHES)
        for _ in range(_STEPS_A_DAY):
            ph = 7.9 - 1.6 * monod(acids, 0.5)
            broken = 0.25 * 1.07 ** (warmth - 55) * digestible
            eaten = 0.6 * bell(warmth, 55, 5) * bell(ph, 7.5, 0.7) * monod(acids, 0.2)
            dilution = fed / volume
            digestible += (dilution * (strength / 2 - digestible) - broken) / _STEPS_A_DAY
            inert += dilution * (strength / 2 - inert) / _STEPS_A_DAY
            acids += (broken - eaten - dilution * acids) / _STEPS_A_DAY
            volume += (0.95 * fed - drawn) / _STEPS_A_DAY
            gas += 7.5 * eaten * volume / _STEPS_A_DAY
        states.append((ph, digestible + inert, gas))
    return np.array(states).transpose(1, 0, 2)
