"""The likelihood of a Gaussian process on a light curve in linear time, and its gradient."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.jax_loops import recomputed
from workloads.common.libraries import jnp, lax

TERMS = 3


def make_inputs(rng: Generator, count: int) -> Arrays:
    t = np.sort(rng.choice(count + count // 10, count, replace=False)) / 720  # Every two minutes, with gaps.
    error, frequency = rng.uniform(0.2, 0.4, count), 2.0 * 2.3 ** np.arange(TERMS)
    return {
        "t": t,
        "flux": rng.normal(1 + np.sin(2.1 * t) + 0.4 * np.cos(4.5 * t), error),
        "error": error,
        "theta": np.log([0.2 / frequency**2, frequency, rng.uniform(1, 6, TERMS)]),
        "level": np.array(0.9),
    }


def step(state: Pair, row: tuple[Tensor, ...]) -> tuple[Pair, Pair]:
    """The products are written as sums, which XLA fuses. The logarithms are left for afterwards."""
    (S, f), (y, diagonal, u, v, decay) = state, row
    Su = (S * u).sum(1)
    d, z, rest = diagonal - (u * Su).sum(), y - (u * f).sum(), v - Su
    w = rest * (1 / d)
    return (decay[:, None] * decay * (S + rest[:, None] * w), decay * (f + w * z)), (d, z)


def with_jax(t: Tensor, flux: Tensor, error: Tensor, theta: Tensor, level: Tensor) -> Tensor:
    power, frequency, quality = jnp.exp(theta)
    root, a, c = jnp.sqrt(4 * quality**2 - 1), power * frequency * quality, frequency / (2 * quality)
    b, phase, gaps = a / root, t[:, None] * (c * root), jnp.diff(t, append=t[-1])
    cos, sin, decay = lax.optimization_barrier((jnp.cos(phase), jnp.sin(phase), jnp.exp(-gaps[:, None] * c)))
    U, V = jnp.concatenate([a * cos + b * sin, a * sin - b * cos], 1), jnp.concatenate([cos, sin], 1)
    start = jnp.zeros((2 * TERMS, 2 * TERMS)), jnp.zeros(2 * TERMS)
    rows = flux - level, error**2 + a.sum(), U, V, jnp.tile(decay, 2)
    _, (d, z) = lax.scan(recomputed(step), start, rows)
    return 0.5 * (z * z / d + jnp.log(2 * np.pi * d)).sum()


WORKLOAD = Workload(
    __file__,
    size=18_000,
    make_inputs=make_inputs,
    twins={"jax-fused": with_jax},
    gradients=("theta", "level"),
)
