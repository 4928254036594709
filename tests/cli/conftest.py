"""A folder of simulated files with fitted sensors, which each test gets a copy of."""

import contextlib
import shutil

import pytest

import pybiooptim as pbo
from tests.cli.commands import FIT_JAR, FIT_PLANT, run


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    table = pbo.datasets.simulate_plant_record(days=33).table
    with contextlib.chdir(folder):
        for prefix, part in (("", table[:360]), ("new-", table[360:])):
            part.drop(columns="out_cod").to_csv(f"{prefix}readings.csv", index=False)
            lab = part[["date", "out_cod"]].dropna().rename(columns={"date": "sampled"})
            lab.to_csv(f"{prefix}lab.csv", index=False)
        jars = pbo.datasets.simulate_ditch().table[["in_cod", "in_ss"]].assign(dose=range(82))
        jars["dose"] = jars["dose"] * 37 % 82
        jars["left"] = jars["in_cod"] / (20 + jars["dose"])
        jars.to_csv("jars.csv", index=False)
        run(f"{FIT_PLANT} --out cod.pbo")
        run(f"{FIT_JAR} --out jar.pbo")
    return folder


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path
