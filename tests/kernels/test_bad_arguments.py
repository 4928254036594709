"""No call to a kernel can crash the interpreter. Run under the sanitizers, too."""

from contextlib import suppress

import numpy as np
import pytest

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape)


DENSE = np.array([1, 0, 3, 4, 2]), np.empty((0, 0)), normal(2, 26)
RADIAL = np.array([4, 0, 3, 4, 2]), normal(4, 3), normal(2, 14)
MANY, FEW = ((normal(n, 3), normal(n, 2), np.ones(n)) for n in (29, 5))
RUN = np.array([2, 1]), 0.0, 0.0
KERNEL = normal(3, 14), np.array([[1, 2, 1], [4, 1, 2]]), np.ones(2)
TREE = (
    np.array([0]),
    3,
    np.array([1, 0, 0]),
    normal(3),
    np.array([[1, 2], [1, 1], [2, 2]]),
    normal(3),
)
CALLS = [
    ("forest.mean_leaf", *TREE, normal(5, 2)),
    ("network.predict", *DENSE, MANY[0], *normal(2, 3), *normal(2, 2)),
    ("network.errors", *RADIAL, *MANY),
    ("network.gradients", *DENSE, *MANY),
    ("network.descend", *RADIAL, *MANY, *RUN, normal(2, 14), np.ones(2), 0.9, True),
    ("network.levenberg_marquardt", *DENSE, *MANY, *RUN, *np.ones((3, 2))),
    ("network.levenberg_marquardt", *DENSE, *FEW, *RUN, *np.ones((3, 2))),
    ("gram.matrix", *KERNEL, normal(3, 5)),
    (
        "gram.predict",
        *KERNEL,
        normal(5, 2),
        np.array([0, 1, 1]),
        *normal(2, 3),
        normal(2, 14),
        normal(2),
    ),
    ("gram.solve", *KERNEL, np.ones(14), normal(2, 14), True),
    ("gram.gradient", *KERNEL, np.eye(14), normal(2, 14)),
    ("process.infer", *KERNEL, 1.0, np.eye(14), normal(14), normal(3, 5), np.arange(5) * 3),
    ("series.decaying_sums", np.arange(9) // 4, np.arange(9.0), normal(9, 3), 2.0, True),
    ("process.coefficients", np.eye(14), normal(14), np.arange(5) * 3),
    ("process.means", *KERNEL, 1.0, normal(2, 14), normal(3, 5), np.arange(5) % 2),
]
IN_PLACE = [
    ("process.extend", *KERNEL, 1.0, np.ones(14), np.eye(14), 3),
    ("process.substitute", np.eye(14), normal(14), np.ones(14), np.zeros(14), 3),
]
every_call = pytest.mark.parametrize("call", CALLS, ids=[call[0] for call in CALLS])


def misshapen(array):
    yield array[None]
    for axis in range(array.ndim if array.size else 0):
        yield np.delete(array, 0, axis)
        yield np.concatenate([array, array], axis)
        yield array.take([], axis)


def extreme(array):
    values = [-1, 0, 2**62] if array.dtype.kind == "i" else [0.0, -1.0, np.nan, np.inf, 1e308]
    for value in values:
        yield np.full_like(array, value)
        for place in range(min(array.size, 6) if array.dtype.kind == "i" else 0):
            yield np.where(np.arange(array.size).reshape(array.shape) == place, value, array)


def with_each(change, kernels, call):
    """The kernel, once with each variant of each array argument."""
    name, *arguments = call
    kernel = getattr(getattr(kernels, name.split(".")[0]), name.split(".")[1])
    kernel(*arguments)
    for place, argument in enumerate(arguments):
        for variant in change(argument) if isinstance(argument, np.ndarray) else ():
            yield kernel, [*arguments[:place], variant, *arguments[place + 1 :]]


@pytest.mark.parametrize("call", CALLS + IN_PLACE, ids=lambda call: call[0])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_wrong_shapes_and_wild_values_raise_or_return(implementation, call):
    for change in (misshapen, extreme):
        for kernel, arguments in with_each(change, implementation, call):
            with suppress(ValueError):
                kernel(*arguments)
    for kernel, arguments in with_each(lambda array: [array[None]], implementation, call):
        with pytest.raises(ValueError, match="has shape"):
            kernel(*arguments)


def other_layouts(array):
    frozen = array.copy()
    frozen.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)
    return [frozen, unaligned, np.asfortranarray(array), np.repeat(array, 2, axis=-1)[..., ::2]]


@every_call
def test_the_core_takes_any_memory_layout(core, call):
    expected = next(kernel(*given) for kernel, given in with_each(lambda a: [a], core, call))
    for kernel, arguments in with_each(other_layouts, core, call):
        np.testing.assert_equal(kernel(*arguments), expected)
