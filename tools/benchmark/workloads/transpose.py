"""A large matrix, transposed."""

from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.data import noise


def make_inputs(rng: Generator, rows: int) -> Arrays:
    return {"x": noise(rng, rows, 3000)}


def with_jax(x: Tensor) -> Tensor:
    return x.T


def with_torch(x: Tensor) -> Tensor:
    return x.T.contiguous()


WORKLOAD = Workload(
    __file__, size=2048, make_inputs=make_inputs, twins={"jax": with_jax, "torch": with_torch}
)
