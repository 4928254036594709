"""The full run of the papers' claims. Its page and figures go to results/."""

import os
from pathlib import Path

from pybiooptim.claims import Options, run_claims

LIMIT_SECONDS = 15 * 60


def test_claims(benchmark, request):
    data = os.environ.get("PYBIOOPTIM_DATA")
    options = (
        Options(seeds=2, timed=False, short=True) if benchmark.disabled else Options(n_jobs=-1)
    )
    report = benchmark.pedantic(run_claims, (options, Path(data) if data else None), rounds=1)
    report.write(request.config.rootpath / "results")
    for claim in report.claims:
        found = {finding.case for finding in report.findings if finding.claim == claim}
        assert len(found) >= 1 + bool(data)
    if not benchmark.disabled:
        assert benchmark.stats["max"] < LIMIT_SECONDS
