"""The gradient of a GARCH(1, 1) likelihood: a scalar recurrence."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jnp, lax


def make_inputs(rng: Generator, steps: int) -> Arrays:
    return {"returns": rng.standard_t(8, steps), "theta": np.array([0.02, 0.1, 0.1, 0.8])}


def with_jax(returns: Tensor, theta: Tensor) -> Tensor:
    """Keeps only the recurrence in the loop, so that the rest works on whole vectors."""
    mu, omega, alpha, beta = theta
    shocks = jnp.square(returns - mu)
    _, variances = lax.scan(lambda last, drive: (drive + beta * last, last), 1.0, omega + alpha * shocks)
    return 0.5 * (jnp.log(variances) + shocks / variances).sum()


WORKLOAD = Workload(
    __file__, size=100_000, make_inputs=make_inputs, twins={"jax": with_jax}, gradients=("theta",)
)
