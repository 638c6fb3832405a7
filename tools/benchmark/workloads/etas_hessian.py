"""The Hessian of the likelihood of a catalogue of earthquakes, under a Hawkes process."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jax, jnp

BLOCKS = 4


def make_inputs(rng: Generator, events: int) -> Arrays:
    main = rng.uniform(0, 3000, max(1, events // 4))
    count = events - len(main)
    causes = rng.choice(main, count)
    aftershocks = causes + np.minimum(0.02 * rng.pareto(0.3, count), rng.uniform(100, 600, count))
    return {
        "times": np.sort(np.r_[main, aftershocks]),
        "magnitudes": rng.exponential(1 / 2.3, events),
        "end": np.array(3650.0),
        "theta": np.array([0.08, 0.03, 1.4, 0.02, 1.15]),
    }


def derivative(f: Callable[..., Tensor], i: int) -> Callable[..., Tensor]:
    """By one scalar argument, so that the others' zero tangents cost nothing."""
    return lambda *x: jax.jvp(lambda v: f(*x[:i], v, *x[i + 1 :]), (x[i],), (1.0,))[1]


def with_jax(times: Tensor, magnitudes: Tensor, end: Tensor, theta: Tensor) -> Tensor:
    """A block of rows sees only earlier events, and only one triangle of the Hessian is computed."""
    edges = np.linspace(0, len(times), BLOCKS + 1).astype(int)

    def cost(background: Tensor, K: Tensor, alpha: Tensor, c: Tensor, p: Tensor) -> Tensor:
        productivity, triggered = jnp.exp(alpha * magnitudes), []
        for low, high in pairwise(edges):
            lags = times[low:high, None] - times[:high]
            decay = jnp.where(lags > 0, jnp.exp(-p * jnp.log(abs(lags) + c)), 0)
            triggered.append(decay @ productivity[:high])
        integrals = c ** (1 - p) - jnp.exp((1 - p) * jnp.log(end - times + c))
        expected = background * end + K * productivity @ integrals / (p - 1)
        return expected - jnp.log(background + K * jnp.concatenate(triggered)).sum()

    upper = {(i, j): derivative(derivative(cost, j), i)(*theta) for j in range(5) for i in range(j + 1)}
    return jnp.array([[upper[min(i, j), max(i, j)] for j in range(5)] for i in range(5)])


WORKLOAD = Workload(__file__, size=1000, make_inputs=make_inputs, twins={"jax": with_jax})
