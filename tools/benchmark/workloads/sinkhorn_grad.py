"""Entropic optimal transport between two clouds of points, and its gradient through Sinkhorn's iterations.

Both twins keep the potentials in units of `eps`, and stay in the log domain.
"""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax, torch

ITERATIONS = 20


def make_inputs(rng: Generator, points: int) -> Arrays:
    return {
        "x": rng.uniform(0, 1, (points, 3)).astype(np.float32),
        "y": rng.uniform(0.2, 1.2, (400, 3)).astype(np.float32),
        "eps": np.array(0.1, np.float32),
    }


def negative_log_mean_exp(a: Tensor, axis: int) -> Tensor:
    top = lax.stop_gradient(a.max(axis, keepdims=True))
    return -jnp.log(jnp.exp(a - top).mean(axis, keepdims=True)) - top


def with_jax(x: Tensor, y: Tensor, eps: Tensor) -> Tensor:
    C = (x * x).sum(1)[:, None] + (y * y).sum(1) - 2 * x @ y.T
    S = C / eps

    def step(potentials: Pair, _: None) -> tuple[Pair, None]:
        f = negative_log_mean_exp(potentials[1] - S, 1)
        return (f, negative_log_mean_exp(f - S, 0)), None

    start = jnp.zeros((len(x), 1)), jnp.zeros((1, len(y)))
    (f, g), _ = lax.scan(jax.checkpoint(step), start, length=ITERATIONS)
    return (jnp.exp(f + g - S) * C).mean()


def with_torch(x: Tensor, y: Tensor, eps: Tensor) -> Tensor:
    C = torch.addmm((x * x).sum(1)[:, None] + (y * y).sum(1), x, y.T, alpha=-2)
    S, g = C / -eps, x.new_zeros(len(y))
    for _ in range(ITERATIONS):
        f = np.log(len(y)) - (S + g).logsumexp(1, keepdim=True)
        g = np.log(len(x)) - (S + f).logsumexp(0)
    return ((S + f + g).exp() * C).mean()


WORKLOAD = Workload(
    __file__,
    size=500,
    make_inputs=make_inputs,
    twins={"jax": with_jax, "jax-fused": with_jax, "torch": with_torch},
    gradients=("x",),
)
