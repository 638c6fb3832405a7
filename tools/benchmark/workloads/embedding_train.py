"""One Adam step of skip-gram embeddings with negative sampling."""

from collections.abc import Callable

from numpy.random import Generator

from workloads import Arrays, Tensor, Tensors, Workload
from workloads.common.data import noise
from workloads.common.libraries import functional, jax

WORDS, WIDTH = 20_000, 64


def make_inputs(rng: Generator, batch: int) -> Arrays:
    return {"centres": rng.zipf(1.1, batch) % WORDS, "others": rng.zipf(1.1, (batch, 6)) % WORDS}


def make_weights(rng: Generator) -> Arrays:
    return {name: noise(rng, WORDS, WIDTH, spread=0.3) for name in ("words.W", "contexts.W")}


def cost(softplus: Callable[..., Tensor], words: Tensor, contexts: Tensor) -> Tensor:
    scores = (words[:, None] * contexts).sum(2)
    return (softplus(-scores[:, 0]) + softplus(scores[:, 1:]).sum(1)).mean()


def with_jax(weights: Tensors, centres: Tensor, others: Tensor) -> Tensor:
    return cost(jax.nn.softplus, weights["words.W"][centres], weights["contexts.W"][others])


def with_torch(weights: Tensors, centres: Tensor, others: Tensor) -> Tensor:
    words = functional.embedding(centres, weights["words.W"])
    return cost(functional.softplus, words, functional.embedding(others, weights["contexts.W"]))


WORKLOAD = Workload(
    __file__,
    size=4096,
    make_inputs=make_inputs,
    make_weights=make_weights,
    twins={"jax": with_jax, "torch": with_torch},
    optimizer="adam",
    learning_rate=1e-4,
)
