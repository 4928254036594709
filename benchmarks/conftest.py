"""Races: our code and its peers timed in turn in one run, and a table of the ratios."""

import time
from dataclasses import dataclass

import pytest

RESULTS = pytest.StashKey[list]()


@dataclass
class Race:
    """Seconds per call and each side's last result, by name. Ours is called "ours"."""

    seconds: dict
    results: dict

    def ratio(self, peer):
        return self.seconds[peer] / self.seconds["ours"]


def best_time(work, budget):
    """The least mean time over runs of at least 10 ms, repeated for `budget` seconds."""
    best, calls, deadline = float("inf"), 1, time.perf_counter() + budget
    while True:
        start = time.perf_counter()
        for _ in range(calls):
            result = work()
        end = time.perf_counter()
        best = min(best, (end - start) / calls)
        if end > deadline:
            return best, result
        calls = max(1, int(0.01 / best))


@pytest.fixture
def race(benchmark, request):
    """Time `ours` against `peers`, a dict of functions, and record the ratio to each.

    `floor` and `goal` are the ratios aimed for: numbers, or dicts by peer. They are reported, not
    asserted; the caller asserts that the results are equally good. A first, untimed call takes any
    compiling out. With --benchmark-disable each side runs once and nothing is timed.
    """

    def run(name, ours, peers, floor=None, goal=None, warm_up=True):
        sides = {"ours": ours, **peers}
        if benchmark.disabled:
            results = {"ours": benchmark(ours)} | {side: work() for side, work in peers.items()}
            return Race(dict.fromkeys(sides, float("nan")), results)
        outcome = Race(dict.fromkeys(sides, float("inf")), {})
        for work in sides.values() if warm_up else ():
            work()
        for _ in range(3):
            for side, work in sides.items():
                if 3 < outcome.seconds[side] < float("inf"):
                    continue
                time.sleep(0.15)  # the other side's idle threads stop spinning
                seconds, outcome.results[side] = best_time(work, budget=0.25)
                outcome.seconds[side] = min(outcome.seconds[side], seconds)
        benchmark.extra_info["seconds"] = outcome.seconds
        benchmark.pedantic(ours, rounds=3 if outcome.seconds["ours"] < 1 else 1)
        for peer in peers:
            aims = [aim.get(peer) if isinstance(aim, dict) else aim for aim in (floor, goal)]
            request.config.stash.setdefault(RESULTS, []).append((name, peer, outcome, *aims))
        return outcome

    return run


def _duration(seconds):
    size, unit = next(u for u in ((1, "s"), (1e-3, "ms"), (0, "µs")) if seconds >= u[0])
    return f"{seconds / (size or 1e-6):.3g} {unit}"


def pytest_terminal_summary(terminalreporter, config):
    if RESULTS not in config.stash:
        return
    terminalreporter.section("races")
    terminalreporter.line("| work | peer | ours | theirs | ratio | floor | goal |")
    terminalreporter.line("|---|---|---|---|---|---|---|")
    for name, peer, outcome, floor, goal in config.stash[RESULTS]:
        ratio = outcome.ratio(peer)
        times = [_duration(outcome.seconds[side]) for side in ("ours", peer)]
        aims = ["" if a is None else f"{a:g}×{' missed' * (ratio < a)}" for a in (floor, goal)]
        terminalreporter.line(
            "| " + " | ".join([name, peer, *times, f"{ratio:.3g}×", *aims]) + " |"
        )
