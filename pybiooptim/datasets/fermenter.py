"""A simulated fed-batch fermenter."""

import numpy as np

from pybiooptim._parameters import make_rng
from pybiooptim._types import Floats, Seed
from pybiooptim.datasets._simulation import Simulation, assemble, bell, monod, noisy, wander

_ROWS, _BATCHES, _HOURS_A_ROW = 60, 15, 3


def simulate_fermenter(random_state: Seed = 0) -> Simulation:
    """Simulate a fed-batch fermenter, in the shape of paper C's data.

    A mycelium grows on glucose in 70 L at 25 °C. It uses oxygen and makes acid. Stirring (about
    200 rpm) and air (about 0.7 volumes a minute) rise with its oxygen uptake. Batches differ in
    inoculum, growth rate and oxygen transfer.

    Parameters
    ----------
    random_state : int or numpy.random.Generator, default 0
        The seed. Another one gives another record of the same process.

    Returns
    -------
    Simulation
        15 batches of 60 rows, three hours apart. The target is the biomass, in g/L.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> plant = pbo.datasets.simulate_fermenter()
    >>> plant.target, plant.X.shape
    ('biomass', (900, 10))
    """
    rng = make_rng(random_state)
    shape = (_ROWS, _BATCHES)
    temperature = 25 + np.tanh(0.4 * wander(rng, shape, 6))
    states = _run_batches(rng, temperature)
    biomass = states.pop("biomass")
    inputs = {name: noisy(rng, values, 0.004) for name, values in states.items()}
    inputs["temperature"] = temperature
    inputs["pressure"] = 0.4 + 0.1 * np.tanh(0.4 * wander(rng, shape, 10))
    batch, hour = np.meshgrid(np.arange(1, _BATCHES + 1), _HOURS_A_ROW * np.arange(1, _ROWS + 1))
    keys = {"batch": batch, "hour": hour}
    return assemble("fermenter", keys, inputs, "biomass", noisy(rng, biomass, 0.02), biomass)


def _run_batches(rng: np.random.Generator, temperature: Floats) -> dict[str, Floats]:
    ones = np.ones(_BATCHES)
    biomass, top_rate = noisy(rng, 0.8 * ones, 0.15), noisy(rng, 0.04 * ones, 0.08)
    transfer, feed_rate = noisy(rng, ones, 0.05), noisy(rng, 0.03 * ones, 0.15)
    glucose, volume, acid, oxygen = 25 * ones, 70 * ones, 0 * ones, 95 * ones
    states = []
    for hour, warmth in enumerate(np.repeat(temperature, _HOURS_A_ROW, axis=0)):
        rate = top_rate * monod(glucose, 4) * monod(oxygen, 8) * bell(warmth, 25, 3)
        growth = rate * biomass * (1 - biomass / 20)
        uptake = growth + 0.012 * biomass
        stirring, air = 170 + 190 * uptake, 38 + 60 * uptake
        oxygen = 100 / (1 + 4 * uptake / (transfer * (stirring / 200) ** 1.5 * (air / 49) ** 0.5))
        feed = feed_rate * monod(biomass**3, 200)  # L/h of glucose at 400 g/L
        ammonia = 0.02 * acid
        dilution = feed / volume
        used = growth / 0.55 + 0.004 * biomass * monod(glucose, 1)
        glucose = glucose + dilution * (400 - glucose) - used
        biomass = biomass + growth - dilution * biomass
        acid = acid + 0.12 * growth + 0.0002 * biomass - 0.1 * ammonia
        volume = volume + feed - 0.0001 * air
        if (hour + 1) % _HOURS_A_ROW == 0:
            states.append(
                {
                    "stirring": stirring,
                    "air_flow": air,
                    "dissolved_oxygen": oxygen,
                    "ph": 6.2 - 3 * monod(acid, 2),
                    "volume": volume,
                    "co2_rate": 25 * uptake,
                    "ammonia_feed": 1000 * ammonia,
                    "glucose_feed": 1000 * feed,
                    "biomass": biomass,
                }
            )
    return {name: np.array([state[name] for state in states]) for name in states[0]}
