"""The gradient of a logistic regression with an effect for each group."""

from types import ModuleType

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import functional, jax, jnp, torch


def make_inputs(rng: Generator, rows: int) -> Arrays:
    return {
        "X": rng.normal(size=(rows, 20)),
        "y": rng.choice([0.0, 1.0], rows),
        "group": rng.integers(50, size=rows),
        "beta": rng.normal(0, 0.3, 20),
        "z": rng.normal(size=50),
        "log_tau": np.array(-0.5),
    }


def cost(
    xp: ModuleType,
    nn: ModuleType,
    X: Tensor,
    y: Tensor,
    group: Tensor,
    beta: Tensor,
    z: Tensor,
    log_tau: Tensor,
) -> Tensor:
    tau = xp.exp(log_tau)
    eta = X @ beta + (tau * z)[group]
    prior = 0.5 * ((beta**2).sum() + (z**2).sum() + tau**2) - log_tau
    return prior + (nn.softplus(eta) - y * eta).sum()


def with_jax(**inputs: Tensor) -> Tensor:
    return cost(jnp, jax.nn, **inputs)


def with_torch(**inputs: Tensor) -> Tensor:
    return cost(torch, functional, **inputs)


WORKLOAD = Workload(
    __file__,
    size=10_000,
    make_inputs=make_inputs,
    twins={"jax": with_jax, "torch": with_torch},
    gradients=("beta", "z", "log_tau"),
)
