"""A simulated compost reactor."""

import numpy as np

from pybiooptim._parameters import make_rng
from pybiooptim._types import Floats, Seed
from pybiooptim.datasets._simulation import Simulation, assemble, bell, monod, noisy, wander

_ROWS = 268


def simulate_compost(random_state: Seed = 0) -> Simulation:
    """Simulate one run of a compost reactor, in the shape of paper A's data.

    Microbes burn a quick and a slow share of the feedstock. That heats the pile and uses oxygen;
    the air cools and dries it. The air supplied is a base flow plus what the oxygen demand and the
    pile's heat call for.

    Parameters
    ----------
    random_state : int or numpy.random.Generator, default 0
        The seed. Another one gives another record of the same process.

    Returns
    -------
    Simulation
        268 rows, two hours apart. The target is the air supply, in m³/h.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> plant = pbo.datasets.simulate_compost()
    >>> plant.target, plant.X.shape
    ('air_supply', (268, 6))
    """
    rng = make_rng(random_state)
    hour = 2.0 * np.arange(_ROWS)
    room = 14 + 5 * np.sin(2 * np.pi * (hour - 9) / 24) + 2 * wander(rng, _ROWS, 30)
    vigour = np.exp(0.15 * wander(rng, _ROWS, 12))
    temperature, moisture, oxygen, ph, conductivity, air = _run_pile(room, vigour)
    inputs = {
        "pile_temperature": temperature + rng.normal(0, 0.3, _ROWS),
        "moisture": noisy(rng, moisture, 0.005),
        "oxygen": noisy(rng, oxygen, 0.005),
        "room_temperature": room + rng.normal(0, 0.2, _ROWS),
        "ph": ph + rng.normal(0, 0.03, _ROWS),
        "conductivity": noisy(rng, conductivity, 0.01),
    }
    return assemble("compost", {"hour": hour}, inputs, "air_supply", noisy(rng, air, 0.003), air)


def _run_pile(room: Floats, vigour: Floats) -> Floats:
    quick, slow, temperature, moisture, ammonia = 0.45, 0.55, 20.0, 64.0, 0.0
    states = []
    for outside, liveliness in zip(room, vigour, strict=True):
        activity = liveliness * bell(temperature, 52, 17) * monod(moisture - 30, 8)
        quick_burn, slow_burn = 0.028 * activity * quick, 0.007 * activity * slow
        burn = quick_burn + slow_burn
        air = 8 + 450 * burn + 1.2 * np.logaddexp(0, (temperature - 55) / 3)
        oxygen = 20.9 - 14_000 * burn / air
        spent = 1 - quick - slow
        ph = 6.9 + 1.1 * spent + 1.6 * monod(ammonia, 0.1) - 60 * quick_burn
        conductivity = (2.2 + 1.1 * spent + 3 * ammonia) * (64 / moisture) ** 0.5
        states.append((temperature, moisture, oxygen, ph, conductivity, air))
        quick, slow = quick - quick_burn, slow - slow_burn
        ammonia += burn - 0.004 * air * ammonia
        moisture -= 0.0011 * air * np.exp(temperature / 28)
        temperature += 420 * burn - (0.012 + 0.0022 * air) * (temperature - outside)
    return np.array(states).T
