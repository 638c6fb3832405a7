"""The gradient of a hidden Markov model's likelihood, by the forward algorithm."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax, torch


def make_inputs(rng: Generator, steps: int) -> Arrays:
    return {
        "ys": rng.normal(0, 2, steps),
        "logits": rng.normal(size=(16, 16)),
        "means": np.linspace(-4, 4, 16),
    }


def hmm_emissions(ys: Tensor, means: Tensor) -> Tensor:
    return -0.5 * (ys[:, None] - means) ** 2


def with_jax(ys: Tensor, logits: Tensor, means: Tensor) -> Tensor:
    transition = jax.nn.log_softmax(logits)

    def step(alpha: Tensor, emission: Tensor) -> tuple[Tensor, None]:
        return emission + jax.nn.logsumexp(alpha[:, None] + transition, axis=0), None

    alpha, _ = lax.scan(step, jnp.zeros_like(means), hmm_emissions(ys, means))
    return -jax.nn.logsumexp(alpha)


def with_torch(ys: Tensor, logits: Tensor, means: Tensor) -> Tensor:
    transition = logits.log_softmax(1)
    alpha = torch.zeros_like(means)
    for emission in hmm_emissions(ys, means):
        alpha = emission + (alpha[:, None] + transition).logsumexp(0)
    return -alpha.logsumexp(0)


WORKLOAD = Workload(
    __file__,
    size=5000,
    make_inputs=make_inputs,
    twins={"jax-fused": with_jax, "torch": with_torch},
    gradients=("logits", "means"),
)
