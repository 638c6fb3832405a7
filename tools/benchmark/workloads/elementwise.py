"""A chain of elementwise functions on two long vectors."""

from functools import partial
from types import ModuleType

from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.data import noise
from workloads.common.libraries import jnp, torch


def make_inputs(rng: Generator, length: int) -> Arrays:
    return {"x": noise(rng, length), "y": noise(rng, length)}


def formula(xp: ModuleType, x: Tensor, y: Tensor) -> Tensor:
    return xp.tanh(0.5 * x + y) * xp.exp(-0.5 * x * x) + 0.1 * y


WORKLOAD = Workload(
    __file__,
    size=4 << 20,
    make_inputs=make_inputs,
    twins={"jax": partial(formula, jnp), "torch-compile": partial(formula, torch)},
)
