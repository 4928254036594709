"""Noisy problems for planning experiments, a campaign on one, and BoTorch's qLogNEI as the peer.

Each problem is to be maximised on the unit cube. It is scaled so that its peak is 1 and a random
run's median is 0.
"""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import optimize

import pybiooptim as pbo

FIRST_RUNS, ROUNDS, BATCH = 10, 6, 5


def hartmann(widths, centres):
    def height(x):
        squares = (widths * (x[:, None] - np.array(centres) / 1e4) ** 2).sum(axis=2)
        return np.exp(-squares) @ [1.0, 1.2, 3.0, 3.2]

    return height


hartmann3 = hartmann(
    [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
    [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
)
hartmann6 = hartmann(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ],
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ],
)


def branin(x):
    a, b = 15 * x[:, 0] - 5, 15 * x[:, 1]
    valley = b - 5.1 / (4 * np.pi**2) * a**2 + 5 / np.pi * a - 6
    return -(valley**2) - 10 * (1 - 1 / (8 * np.pi)) * np.cos(a)


def ackley(x):
    z = 15 * x - 5
    return 20 * np.exp(-0.2 * np.sqrt((z**2).mean(axis=1))) + np.exp(np.cos(2 * np.pi * z).mean(1))


def levy(x):
    w = 1 + (20 * x - 11) / 4
    inner = ((w[:, :-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:, :-1] + 1) ** 2)).sum(axis=1)
    last = (w[:, -1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[:, -1]) ** 2)
    return -(np.sin(np.pi * w[:, 0]) ** 2) - inner - last


def styblinski_tang(x):
    z = 10 * x - 5
    return -(z**4 - 16 * z**2 + 5 * z).sum(axis=1)


def medium(x):
    """A simulated titre: heat and pH have optima, sugar inhibits, and nitrogen saturates."""
    heat, ph, sugar, nitrogen = x.T[:4]
    climate = np.exp(-(((heat - 0.65) / 0.35) ** 2) - ((ph - 0.25 - 0.3 * heat) / 0.3) ** 2)
    return climate * sugar / (0.15 + sugar + 2 * sugar**2) * (0.1 + nitrogen) / (0.4 + nitrogen)


@dataclass
class Problem:
    height: Callable
    factors: int
    noise: float

    @cached_property
    def ends(self):
        """The median and the peak."""
        x = np.random.default_rng(0).random((100_000, self.factors))
        heights = self.height(x)
        box = [(0, 1)] * self.factors
        starts = [*x[np.argsort(heights)[-20:]], np.full(self.factors, 1 / 3)]  # Ackley's spike
        climbs = [
            optimize.minimize(lambda p: -self.height(p[None])[0], s, bounds=box) for s in starts
        ]
        return np.median(heights), -min(climb.fun for climb in climbs)

    def truth(self, x):
        median, peak = self.ends
        return (self.height(x) - median) / (peak - median)


PROBLEMS = {
    "Hartmann 6": Problem(hartmann6, 6, 0.03),
    "Hartmann 3": Problem(hartmann3, 3, 0.1),
    "Branin 2": Problem(branin, 2, 0.05),
    "Ackley 5": Problem(ackley, 5, 0.03),
    "Levy 4": Problem(levy, 4, 0.05),
    "Styblinski-Tang 4": Problem(styblinski_tang, 4, 0.05),
    "medium 4": Problem(medium, 4, 0.1),
    "medium 4 of 10": Problem(medium, 10, 0.05),
}


def campaign(plan, problem, seed):
    """Random runs, then rounds of `plan(x, y, n, seed)`. Every planner gets the same noise.

    Returns how far the best run's true value falls short of the peak, the same for the run that
    measured best, and the CPU seconds of a round.
    """
    rng = np.random.default_rng(seed)
    x = rng.random((FIRST_RUNS, problem.factors))
    noise = problem.noise * rng.standard_normal(FIRST_RUNS + ROUNDS * BATCH)
    seconds = 0.0
    for turn in range(ROUNDS):
        y = problem.truth(x) + noise[: len(x)]
        start = time.process_time()
        x = np.vstack([x, plan(x, y, BATCH, ROUNDS * seed + turn)])
        seconds += time.process_time() - start
    truth = problem.truth(x)
    return 1 - truth.max(), 1 - truth[np.argmax(truth + noise)], seconds / ROUNDS


def at_random(x, y, n, seed):
    return np.random.default_rng([seed, 1]).random((n, x.shape[1]))


def botorch(x, y, n, seed):
    """BoTorch's default model, and a joint search for the batch from 10 of 512 starts."""
    import torch
    from botorch.acquisition.logei import qLogNoisyExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf
    from botorch.sampling import SobolQMCNormalSampler
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(seed)
    known = torch.tensor(x)
    box = torch.tensor([[0.0], [1.0]], dtype=torch.float64).expand(2, x.shape[1])
    with warnings.catch_warnings(action="ignore"):
        model = SingleTaskGP(known, torch.tensor(y)[:, None])
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        sampler = SobolQMCNormalSampler(torch.Size([256]))
        gain = qLogNoisyExpectedImprovement(model, known, sampler=sampler)
        options = {"batch_limit": 5, "maxiter": 200}
        return optimize_acqf(gain, box, n, 10, 512, options=options)[0].numpy()


def ours(x, y, n, seed):
    runs = pd.DataFrame(np.column_stack([x, y]))
    bounds = dict.fromkeys(range(x.shape[1]), (0, 1))
    return pbo.suggest(runs, x.shape[1], bounds, n, rng=[seed, 1]).to_numpy()
