"""Runs commands, in this process or a new one."""

import contextlib
import io
import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import pybiooptim
from pybiooptim.cli import main

PLANT = "--time date --lab-time sampled --target out_cod --inputs flow,in_cod,mlss --lab-delay 8h"
FIT_PLANT = f"fit readings.csv --lab lab.csv {PLANT}"
FIT_JAR = "fit jars.csv --target left --inputs in_cod,dose --model ls-svm"


@dataclass
class Outcome:
    out: str
    err: str

    @property
    def table(self):
        return pd.read_csv(io.StringIO(self.out))

    @property
    def json(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        return json.loads(self.out, parse_constant=refuse)


def run(line, *more, status=0):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        returned = main([*shlex.split(line), *map(str, more)])
    assert returned == status, err.getvalue()
    return Outcome(out.getvalue(), err.getvalue())


def start(line, python=(), stdout=subprocess.PIPE, redirect=None, **variables):
    command = [sys.executable, *python, "-m", "pybiooptim", *shlex.split(line)]
    if redirect:
        command = ["sh", "-c", f'"$@" {redirect}', "sh", *command]
    env = os.environ | {"PYTHONPATH": str(Path(pybiooptim.__file__).parents[1])} | variables
    return subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, env=env)
