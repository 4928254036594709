"""Training networks, against the peers. Both sides start from the same weights."""

import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import pybiooptim as pbo
from benchmarks.peers import arrays
from benchmarks.peers.mealpy_networks import remote_fit
from benchmarks.problems import NUMBA_AIMS, mse, regression
from pybiooptim import kernels


def network(units, **settings):
    plain = {"n_restarts": 1, "validation_fraction": 0, "random_state": 0, "solver": "lm"}
    return pbo.BPRegressor(units, **plain | settings)


def starts_of(model, x, y):
    """A model fitted for no steps, which holds the starting weights."""
    settings = model.get_params() | {"max_iter": 0, "n_members": model.n_restarts}
    return pbo.BPRegressor(**settings).fit(x, y)


class Restarts:
    """1,000 restarts of 20 accepted steps. The peers get as many solves as ours take on average."""

    def __init__(self, rows=47, inputs=7, units=6):
        self.name = f"1,000 LM restarts, {rows} rows, {inputs}-{units}-1"
        self.x, self.y = regression(rows, inputs, noise=0.5)
        self.x1, self.model = (
            arrays.with_ones(self.x),
            network(units, n_restarts=1000, n_members=1000, max_iter=20),
        )
        self.starts = starts_of(self.model, self.x, self.y).weights_
        self.trials = round(self.ours().n_passes_ / 1000) - 21

    def ours(self):
        return self.model.fit(self.x, self.y)

    def numpy(self):
        return arrays.numpy_restarts(self.starts, self.x1, self.y, self.trials)

    def check(self, results):
        ours = np.median(arrays.errors(np, results.pop("ours").weights_, self.x1, self.y))
        for reached in results.values():
            assert ours < 1.2 * np.median(reached)


def test_restarts(race):
    job = Restarts()
    compiled = arrays.jax_restarts(job.x1, job.y, job.trials)
    peers = {"NumPy + LAPACK": job.numpy, "JAX": lambda: np.asarray(compiled(job.starts))}
    job.check(race(job.name, job.ours, peers, {"JAX": 15, "NumPy + LAPACK": 10}, 20).results)


@pytest.mark.parametrize("shape", [(47, 7, 6), (33, 5, 6), (60, 9, 7)], ids=str)
def test_restarts_on_one_thread(race, backend, shape):
    job, aims = Restarts(*shape), (10, 20) if backend == "cpp" else NUMBA_AIMS
    with threadpool_limits(1):
        name = f"{job.name}, one thread, {backend}"
        job.check(race(name, job.ours, {"NumPy + LAPACK": job.numpy}, *aims).results)


@pytest.mark.parametrize(
    ("rows", "inputs", "units", "steps", "floor", "goal"),
    [(1220, 8, 14, 50, 4, 8), (20_000, 20, 32, 6, 2, 3)],
)
def test_one_fit(race, rows, inputs, units, steps, floor, goal):
    torch, tlm = map(pytest.importorskip, ["torch", "torch_levenberg_marquardt"])
    x, y = regression(rows, inputs)
    model = network(units, max_iter=steps)
    start, tensors = starts_of(model, x, y), (torch.tensor(x), torch.tensor(y[:, None]))

    def peer():
        layers = [torch.nn.Linear(inputs, units).double(), torch.nn.Linear(units, 1).double()]
        for layer, coef, bias in zip(layers, start.coefs_, start.intercepts_, strict=True):
            layer.weight.data, layer.bias.data = (
                torch.tensor(coef[0].T.copy()),
                torch.tensor(bias[0]),
            )
        net = torch.nn.Sequential(layers[0], torch.nn.Tanh(), layers[1])
        # It damps the mean, not the sum, of the squares. Cholesky is the quickest of its solvers.
        damping = tlm.damping.StandardDampingStrategy(starting_value=1e-3 / rows)
        trainer = tlm.training.LevenbergMarquardtModule(
            net, tlm.loss.MSELoss(), damping, solve_method="cholesky"
        )
        for _ in range(steps):
            trainer.training_step(*tensors)
        return ((net(tensors[0]) - tensors[1]) ** 2).mean().item()

    name = f"one LM fit, {rows:,} rows, {inputs}-{units}-1"
    results = race(
        name, lambda: model.fit(x, y), {"torch-levenberg-marquardt": peer}, floor, goal
    ).results
    assert mse(results["ours"], x, y) < 1.1 * results["torch-levenberg-marquardt"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_momentum(race, backend):
    x, y = regression(720, 4)
    x1, model = arrays.with_ones(x), network(10, solver="gd", learning_rate=0.2, momentum=0.9)
    start = starts_of(model, x, y)
    compiled = arrays.jax_descent(x1, y, 0.2, 0.9, 1000)

    def scikit_learn():
        # Its rate applies to half the error, and is not multiplied by 1 - momentum.
        mlp = MLPRegressor(
            hidden_layer_sizes=10,
            activation="tanh",
            solver="sgd",
            alpha=0,
            batch_size=720,
            learning_rate_init=0.04,
            nesterovs_momentum=False,
            shuffle=False,
            max_iter=1000,
            n_iter_no_change=1000,
        )
        mlp._init_coef = lambda fan_in, *_: (
            start.coefs_[fan_in == 10][0].copy(),
            start.intercepts_[fan_in == 10][0].copy(),
        )
        return mse(mlp.fit(x, y), x, y)

    def mean_error(weights):
        return arrays.errors(np, np.asarray(weights), x1, y) / len(y)

    peers = {
        "NumPy": lambda: mean_error(arrays.numpy_descent(start.weights_[0], x1, y, 0.2, 0.9, 1000))
    }
    if backend == "cpp":
        peers |= {
            "scikit-learn": scikit_learn,
            "JAX": lambda: mean_error(compiled(start.weights_[0])),
        }
    aims = {"scikit-learn": 5, "JAX": 2, "NumPy": 1.2}, {"scikit-learn": 15, "JAX": 3, "NumPy": 2}
    name = f"1,000 epochs with momentum, 720 rows, 4-10-1, {backend}"
    results = race(name, lambda: model.fit(x, y), peers, *aims).results
    ours = mse(results.pop("ours"), x, y)
    assert list(results.values()) == pytest.approx([ours] * len(peers), rel=1e-3)


def test_a_wide_table_with_the_defaults(race):
    x, y = regression(7000, 200)
    train, test = (x[:5000], y[:5000]), (x[5000:], y[5000:])
    ours = pbo.BPRegressor(random_state=0)
    # Its defaults end far above our error, so a network like one of our ten runs too.
    tuned = MLPRegressor(
        hidden_layer_sizes=(8, 6), activation="tanh", solver="lbfgs", max_iter=200, random_state=0
    )
    mlps = {"MLP, defaults": MLPRegressor(random_state=0), "MLP, one 8-6 by L-BFGS": tuned}
    peers = {name: lambda mlp=mlp: mlp.fit(*train) for name, mlp in mlps.items()}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        race("default BPRegressor, 5,000 rows of 200 inputs", lambda: ours.fit(*train), peers, 2, 5)
    assert mse(ours, *test) < min(mse(mlp, *test) for mlp in mlps.values())


def test_a_wide_table_to_the_error_of_the_default_mlp(race):
    x, y = regression(7000, 200)
    train, test = (x[:5000], y[:5000]), (x[5000:], y[5000:])
    mlp = MLPRegressor(random_state=0)
    reached = mse(mlp.fit(*train), *test)
    models = (pbo.BPRegressor(max_iter=steps, random_state=0) for steps in range(1, 50))
    ours = next(model for model in models if mse(model.fit(*train), *test) <= reached)
    name = f"BPRegressor, 5,000 rows of 200 inputs, {ours.max_iter} steps to an equal error"
    race(name, lambda: ours.fit(*train), {"MLP, defaults": lambda: mlp.fit(*train)}, 2, 5)


def fitness_job(rows, inputs, units, count):
    x, y = regression(rows, inputs)
    weights = np.random.default_rng(0).uniform(-1, 1, (count, (inputs + 2) * units + 1))
    arguments = (
        np.array([1, 0, inputs, units, 1]),
        np.empty((0, 0)),
        weights,
        x,
        y[:, None],
        np.empty(0),
    )
    name = f"fitness of {count} networks, {rows:,} rows, {inputs}-{units}-1"
    return name, lambda: kernels.network.errors(*arguments), (weights, arrays.with_ones(x), y)


@pytest.mark.parametrize("shape", [(218, 6, 14, 40), (720, 4, 10, 25), (20_000, 20, 32, 40)])
def test_fitness(race, shape):
    jax, (name, ours, inputs) = arrays.load_jax(), fitness_job(*shape)
    compiled, data = (
        jax.jit(lambda *args: arrays.errors(jax.numpy, *args)),
        jax.device_put(inputs[1:]),
    )
    results = race(
        name, ours, {"JAX": lambda: np.asarray(compiled(inputs[0], *data))}, 4, 6
    ).results
    np.testing.assert_allclose(results["ours"], results["JAX"], rtol=1e-10)


def test_fitness_on_one_thread(race, backend):
    name, ours, inputs = fitness_job(218, 6, 14, 40)
    with threadpool_limits(1):
        peers, floor = (
            {"NumPy": lambda: arrays.errors(np, *inputs)},
            10 if backend == "cpp" else NUMBA_AIMS[0],
        )
        results = race(f"{name}, one thread, {backend}", ours, peers, floor).results
    np.testing.assert_allclose(results["ours"], results["NumPy"], rtol=1e-10)


@pytest.mark.parametrize(
    ("name", "peer", "shape", "model", "goal"),
    [
        (
            "GA search of 6-14-1, 218 rows, 40 × 30",
            "metaperceptron",
            (218, 6),
            network(14, search=pbo.preset("ga-bp").search, max_iter=0),
            100,
        ),
        # evorbf solves for the output weights, so ours ends with that solve too.
        (
            "GA-RBF, 1,220 rows, 9 centres, 30 × 200",
            "evorbf",
            (1220, 8),
            pbo.RBFRegressor(9, search=pbo.AdaptiveGA(30, 200), random_state=0),
            200,
        ),
    ],
    ids=["ga-bp", "ga-rbf"],
)
def test_search(race, tmp_path, name, peer, shape, model, goal):
    x, y = regression(*shape)
    with remote_fit(peer, x, y, tmp_path) as fit:
        results = race(name, lambda: model.fit(x, y), {peer: fit}, 50, goal).results
    assert mse(results["ours"], x, y) < 1.1 * results[peer]
