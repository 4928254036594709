"""The full run of the papers' claims. Its page and figures go to results/."""

import os
from pathlib import Path

from pybiooptim.claims import Options, rules, run_claims

RECOMMENDED = ("BPRegressor() / ", "LSSVMRegressor() / ")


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
    # The goal: our defaults' test error is never clearly above that of a paper's method.
    ratios = [finding for finding in report.findings if finding.test.startswith(RECOMMENDED)]
    assert ratios
    if not options.short:
        assert [finding for finding in ratios if finding.verdict == rules.CONTRADICTED] == []
