"""More unordered tasks: other targets of the real tables, scikit-learn's data, simulations."""

import pandas as pd
from sklearn import datasets

import pybiooptim as pbo
from benchmarks.fed_batches import COUNTERS, READINGS, simulate_fed_batches
from benchmarks.tasks import load_tasks


def shaping_tasks(data_dir):
    """{name: (table, description)} of those on which the ensemble's members were chosen."""
    other, runs = _other_targets(data_dir), simulate_fed_batches
    return {
        "yeast ethanol": other("ferm_yeast", "ethanol_g_l"),
        "ecoli od": other("ferm_ecoli_trp", "od"),
        "compost nitrogen": other("compost_maturity", "tn_pct"),
        "jar turbidity": other("jar_tests_edwards", "settled_turbidity"),
        "jar uv254": other("jar_tests_edwards", "settled_uv254"),
        "turbine co": other("gas_turbine", "co", every=40),
        "uci bod": other("wwtp_uci", "sec_bod"),
        "diabetes": _bundled(datasets.load_diabetes, "target"),
        "simulated biomass": _task(runs(0, 8, 16), "biomass", COUNTERS, "batch"),
        "simulated product": _task(runs(1, 16, 16), "product", COUNTERS, "batch"),
        "simulated rates": _task(runs(2, 6, 24), "biomass", READINGS, "batch"),
        "simulated fermenter": _simulated(pbo.datasets.simulate_fermenter(), every=4),
        "simulated wide": _task(runs(10, 8, 24, variety=0.5), "biomass", COUNTERS, "batch"),
        "simulated titre": _task(runs(11, 8, 12, variety=0.4), "product", COUNTERS, "batch"),
        "simulated four": _task(runs(12, 4, 40), "biomass", READINGS, "batch"),
        "simulated spill": _task(runs(13, 20, 12), "acetate", READINGS, "batch"),
        "simulated digester": _simulated(pbo.datasets.simulate_digester()),
        "yeast glucose": other("ferm_yeast", "glucose_g_l"),
        "ecoli tryptophan": other("ferm_ecoli_trp", "tryptophan_g_l"),
        "sru": other("sru", "y2", every=16),
        "Friedman": _friedman(),
    }


def tasks_kept_aside(data_dir):
    """Those that were first scored when the design was finished."""
    other, runs = _other_targets(data_dir), simulate_fed_batches
    return {
        "yeast glycerol": other("ferm_yeast", "glycerol_g_l"),
        "ecoli acetate": other("ferm_ecoli_trp", "acetic_acid_g_l"),
        "compost carbon": other("compost_maturity", "toc_pct"),
        "jar filtered toc": other("jar_tests_edwards", "filtered_toc"),
        "turbine nox": other("gas_turbine", "nox", every=40),
        "ditch nitrogen": other("wwtp_china_ditch", "out_tn"),
        "muscatine acids": other("biogas_muscatine", "dig1_vfa_mgl"),
        "wine alcohol": _bundled(datasets.load_wine, "alcohol"),
        "simulated acetate": _task(runs(3, 12, 24), "acetate", COUNTERS, "batch"),
        "simulated few runs": _task(runs(4, 5, 20, variety=0.4), "biomass", COUNTERS, "batch"),
        "simulated many runs": _task(runs(5, 30, 12), "product", READINGS, "batch"),
        "simulated compost": _simulated(pbo.datasets.simulate_compost()),
    }


def _task(table, target, inputs, group=None):
    table = table[[target, *inputs, *({group} - {None, *inputs})]].dropna()
    return table.reset_index(drop=True), {"target": target, "inputs": inputs, "group": group}


def _other_targets(data_dir):
    known = load_tasks(data_dir, "timed") | load_tasks(data_dir, "unordered")

    def other(name, target, every=1):
        table, task = pd.read_csv(data_dir / "tables" / f"{name}.csv"), known[name][1]
        return _task(table[::every], target, task["inputs"], task.get("group"))

    return other


def _bundled(load, target):
    table = load(as_frame=True).frame
    return _task(table, target, [name for name in table if name not in (target, "target")])


def _simulated(simulation, every=1):
    return _task(simulation.table[::every], simulation.target, simulation.inputs, simulation.batch)


def _friedman():
    x, y = datasets.make_friedman1(300, noise=1.0, random_state=0)
    return _task(pd.DataFrame(x).assign(y=y), "y", list(range(x.shape[1])))
