"""The product of two square matrices."""

from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.data import noise


def make_inputs(rng: Generator, side: int) -> Arrays:
    return {"a": noise(rng, side, side), "b": noise(rng, side, side)}


def product(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


WORKLOAD = Workload(__file__, size=1024, make_inputs=make_inputs, twins={"jax": product, "torch": product})
