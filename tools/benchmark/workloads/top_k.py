"""The 16 largest scores of each long row."""

from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.data import noise
from workloads.common.libraries import lax


def make_inputs(rng: Generator, rows: int) -> Arrays:
    return {"scores": noise(rng, rows, 32_000)}


def with_jax(scores: Tensor) -> Tensor:
    return lax.top_k(scores, 16)[0]


def with_torch(scores: Tensor) -> Tensor:
    return scores.topk(16).values


WORKLOAD = Workload(__file__, size=32, make_inputs=make_inputs, twins={"jax": with_jax, "torch": with_torch})
