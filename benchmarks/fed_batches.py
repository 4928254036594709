"""Simulated fed batches whose settings differ from run to run, as in process development."""

import numpy as np
import pandas as pd

from pybiooptim.datasets._simulation import bell, monod, noisy, wander

READINGS = ["hour", "feed_rate", "temperature", "oxygen", "co2_rate", "base_rate"]
COUNTERS = ["hour", "volume", "temperature", "oxygen", "co2_rate", "base_total"]
_STEPS_A_ROW = 40


def simulate_fed_batches(seed, batches=10, rows=24, lab_every=1, variety=0.25):
    """48 hours each. Cells grow on glucose, spill acetate when overfed, and make a product once
    induced. `variety` is how far the feeding and the inoculum differ between batches."""
    rng, ones = np.random.default_rng(seed), np.ones(batches)
    cells, first_feed, ramp = (noisy(rng, usual * ones, variety) for usual in (0.5, 0.004, 0.04))
    vigour, growth_yield = noisy(rng, 0.25 * ones, 0.08), noisy(rng, 0.48 * ones, 0.04)
    warmth, induction = rng.uniform(30, 37, batches), rng.uniform(16, 30, batches)
    pump = np.exp(variety * wander(rng, (rows * _STEPS_A_ROW, batches), 8 * rows))
    glucose, volume, acetate, product, base = 10 * ones, ones, 0 * ones, 0 * ones, 0 * ones
    span, logged = 48 / (rows * _STEPS_A_ROW), []
    for step in range(rows * _STEPS_A_ROW):
        hour = step * span
        feed = first_feed * np.exp(ramp * min(hour, 34)) * pump[step] * (hour > 8)  # L/h, 400 g/L
        induced = monod((hour / induction) ** 20, 1)
        most = vigour / growth_yield * bell(warmth, 35, 6) * (1 - monod(acetate, 12))
        uptake = np.minimum(most * monod(glucose, 0.3), glucose / (span * cells))
        spill = 0.4 * np.maximum(uptake - 0.3, 0) - 0.04 * monod(acetate, 0.5) * (uptake < 0.3)
        growth = growth_yield * (uptake - spill - 0.03) * (1 - 0.3 * induced)
        making = induced * (0.002 + 0.04 * np.maximum(growth, 0)) * bell(warmth, 32, 4)
        co2 = 33 * cells * volume * np.maximum(uptake - spill - 1.2 * growth, 0)
        acid = cells * volume * (np.maximum(growth, 0) + np.maximum(spill, 0))
        dilution = feed / volume
        glucose = glucose + span * (dilution * (400 - glucose) - uptake * cells)
        acetate = np.maximum(acetate + span * (spill * cells - dilution * acetate), 0)
        product = product + span * (making * cells - dilution * product)
        cells = cells + span * (growth - dilution) * cells
        volume, base = volume + span * feed, base + span * acid
        if (step + 1) % _STEPS_A_ROW == 0:
            oxygen = 100 / (1 + co2 / volume / 40)
            readings = {"feed_rate": 1000 * feed, "oxygen": oxygen, "co2_rate": co2}
            readings |= {"base_rate": acid, "base_total": base}
            sampled = 1.0 if (len(logged) + 1) % lab_every == 0 else np.nan
            labs = {"biomass": cells, "product": product, "acetate": acetate}
            logged.append(
                pd.DataFrame(
                    {"batch": np.arange(batches), "hour": hour + span}
                    | {"volume": noisy(rng, volume, 0.005)}
                    | {"temperature": noisy(rng, warmth, 0.002)}
                    | {name: noisy(rng, values, 0.03) for name, values in readings.items()}
                    | {name: sampled * noisy(rng, values, 0.04) for name, values in labs.items()}
                )
            )
    return pd.concat(logged).sort_values(["batch", "hour"], ignore_index=True)
