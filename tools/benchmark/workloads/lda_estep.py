"""The E-step of latent Dirichlet allocation: a loop for each document, until its topics settle."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.libraries import jnp, lax

WORDS, VOCABULARY, TOPICS = 80, 4000, 20


def make_inputs(rng: Generator, documents: int) -> Arrays:
    truth = rng.dirichlet([0.05] * VOCABULARY, TOPICS)
    mixes = rng.dirichlet([0.2] * TOPICS, documents)
    return {
        "topics": 0.1 + 2e4 * truth,
        "words": np.stack([rng.choice(VOCABULARY, WORDS, replace=False, p=mix @ truth) for mix in mixes]),
        "counts": rng.geometric(0.5, (documents, WORDS)).astype(np.float64),
        "alpha": np.array(0.1),
    }


def digamma(x: Tensor) -> Tensor:
    """For x > 0: a recurrence and a series, without the reflection that lax.digamma also computes."""
    y = x + 8
    r = 1 / (y * y)
    series = r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r * (1 / 240 - r * (1 / 132 - r * (691 / 32760))))))
    return jnp.log(y) - 0.5 / y - series - sum((2 * x + 7) / ((x + k) * (x + 7 - k)) for k in range(4))


def geometric_mean(concentration: Tensor) -> Tensor:
    return jnp.exp(digamma(concentration) - digamma(concentration.sum(-1, keepdims=True)))


def with_jax(topics: Tensor, words: Tensor, counts: Tensor, alpha: Tensor) -> Tensor:
    """Takes one document at a time, so that each stops when it has settled."""
    beta = geometric_mean(topics).T

    def goes_on(state: tuple[Tensor, ...]) -> Tensor:
        _, change, steps = state
        return (change >= 1e-3) & (steps < 100)

    def settle(document: Pair) -> Pair:
        local, count = beta[document[0]], document[1]

        def step(state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            gamma, _, steps = state
            theta = geometric_mean(gamma)
            after = alpha + theta * ((count / (local @ theta)) @ local)
            return after, abs(after - gamma).mean(), steps + 1

        gamma, _, _ = lax.while_loop(goes_on, step, (jnp.ones(TOPICS), 1.0, 0))
        theta = geometric_mean(gamma)
        return theta, count / (local @ theta)

    theta, ratio = lax.map(settle, (words, counts))
    return (jnp.zeros_like(beta).at[words].add(ratio[:, :, None] * theta[:, None]) * beta).T


WORKLOAD = Workload(__file__, size=256, make_inputs=make_inputs, twins={"jax-fused": with_jax})
