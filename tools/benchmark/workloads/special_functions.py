"""A power, an arctangent and a log-gamma of each element, in double precision."""

from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jnp, lax


def make_inputs(rng: Generator, length: int) -> Arrays:
    return {"x": rng.uniform(0.1, 10, length), "y": rng.uniform(0.1, 3, length)}


def with_jax(x: Tensor, y: Tensor) -> Tensor:
    return x**y + jnp.arctan(x - y) - lax.lgamma(x + y)


def with_torch(x: Tensor, y: Tensor) -> Tensor:
    return (x**y).add_((x - y).atan_()).sub_((x + y).lgamma_())


WORKLOAD = Workload(
    __file__,
    size=300_000,
    make_inputs=make_inputs,
    twins={"jax": with_jax, "torch": with_torch, "torch-compile": with_torch},
)
