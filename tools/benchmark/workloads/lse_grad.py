"""The log-sum-exp of one long vector, and its gradient."""

from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jax


def make_inputs(rng: Generator, length: int) -> Arrays:
    return {"x": rng.uniform(size=length)}


def with_jax(x: Tensor) -> Tensor:
    return jax.nn.logsumexp(x)


WORKLOAD = Workload(
    __file__, size=1_280_000, make_inputs=make_inputs, twins={"jax": with_jax}, gradients=("x",)
)
