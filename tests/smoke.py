"""Checks an installed copy from outside the checkout: `python tests/smoke.py [cpp|numba]`."""

import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np

import pybiooptim as pbo

wanted = sys.argv[1] if len(sys.argv) > 1 else "cpp"
assert pbo.backend().name == wanted, pbo.backend()
assert Path(pbo.__file__).parents[1] != Path(__file__).resolve().parents[1], "not an installed copy"
assert (files("pybiooptim") / "py.typed").is_file()

x = np.random.default_rng(0).uniform(-2, 2, (200, 3))
y = np.sin(x[:, 0]) + x[:, 1]
for model in (
    pbo.BPRegressor(max_iter=30),
    pbo.LSSVMRegressor(),
    pbo.RBFRegressor(30, search="ga"),
):
    assert model.set_params(random_state=0).fit(x[:150], y[:150]).score(x[150:], y[150:]) > 0.9

with tempfile.TemporaryDirectory() as folder:
    printed = subprocess.check_output([sys.executable, "-m", "pybiooptim", "demo"], cwd=folder)
assert b"simulated" in printed.lower()
print("ok:", pbo.backend())
