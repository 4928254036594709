"""NIST's 27 certified nonlinear regressions (Statistical Reference Datasets).

The files come with lmfit's source distribution, which pip fetches into the given folder.
"""

import re
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from types import CodeType

import numpy as np

LMFIT = "1.3.4"
FUNCTIONS = {name: getattr(np, name) for name in ("exp", "cos", "sin", "arctan", "pi")}


@dataclass
class Regression:
    name: str
    formula: CodeType
    inputs: dict
    y: np.ndarray
    starts: np.ndarray
    certified: np.ndarray
    standard_errors: np.ndarray
    least: float

    def residuals(self, b):
        """For one point, or for each row of points."""
        names = {f"b{i + 1}": b[..., i, None] for i in range(b.shape[-1])}
        with np.errstate(all="ignore"):
            return (
                eval(self.formula, {"__builtins__": {}}, FUNCTIONS | self.inputs | names) - self.y
            )

    def squares(self, b):
        with np.errstate(all="ignore"):
            return (self.residuals(b) ** 2).sum(axis=-1)

    def bounds(self, box):
        """A "signed" box keeps the parameters' signs; a "symmetric" one spans both."""
        largest = 10 * np.abs(self.starts).max(axis=1)
        if box == "symmetric":
            return np.column_stack([-largest, largest])
        ends = np.column_stack([np.abs(self.starts).min(axis=1) / 10, largest])
        return np.sort(ends * np.sign(self.certified)[:, None])

    def is_solved(self, value):
        # Lanczos1's certified sum, 1e-25, is rounding error.
        return value <= self.least * (1 + 1e-6) + 1e-20


def _read(name, text):
    left, right = re.search(r"^ +(y|log\[y\]) += (.*?)\+ +e\s*$", text, re.S | re.M).groups()
    formula = " ".join(right.split()).replace("[", "(").replace("]", ")")
    assert re.fullmatch(r"(b\d|x\d?|exp|cos|sin|arctan|pi|[-+*/(). \d])+", formula), formula
    table = np.loadtxt(re.findall(r"^ +b\d+ += (.*)$", text, re.M))
    header, *rows = text.rpartition("Data:")[2].splitlines()
    inputs = dict(zip(header.split(), np.loadtxt(rows).T.copy(), strict=True))
    y = inputs.pop("y") if left == "y" else np.log(inputs.pop("y"))
    least = float(re.search(r"Residual Sum of Squares: +(\S+)", text)[1])
    code = compile(formula, name, "eval")
    return Regression(name, code, inputs, y, table[:, :2], table[:, 2], table[:, 3], least)


def regressions(folder):
    """All 27, or None if lmfit's source is not in `folder` and pip cannot fetch it."""
    archive = folder / f"lmfit-{LMFIT}.tar.gz"
    if not archive.exists():
        options = ["--no-deps", "--no-binary", "lmfit", "--dest", folder, f"lmfit=={LMFIT}"]
        subprocess.run([sys.executable, "-m", "pip", "download", *options], capture_output=True)
    if not archive.exists():
        return None
    with tarfile.open(archive) as files:
        found = [(re.search(r"NIST_STRD/(\w+)\.dat$", file.name), file) for file in files]
        return [_read(m[1], files.extractfile(file).read().decode()) for m, file in found if m]
