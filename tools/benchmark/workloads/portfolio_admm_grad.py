"""Decision-focused learning: the gradient through ADMM's iterations on a portfolio for each date."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax

STEPS, RHO, SIGMA, ALPHA = 50, 1.0, 1e-6, 1.6
SIGNALS, ASSETS, FACTORS, SECTORS = 20, 50, 5, 8


def make_inputs(rng: Generator, dates: int) -> Arrays:
    signals, forecast = rng.normal(size=(dates, SIGNALS)), rng.normal(0, 0.02, (SIGNALS, ASSETS))
    members = np.arange(SECTORS)[:, None] == np.arange(ASSETS) % SECTORS
    return {
        "signals": signals,
        "returns": rng.normal(signals @ forecast, 0.3),
        "A": np.concatenate([np.ones((1, ASSETS)), members, np.eye(ASSETS)]),
        "low": np.r_[1, [0.05] * SECTORS, [0] * ASSETS],
        "high": np.r_[1, [0.25] * SECTORS, [0.1] * ASSETS],
        "specific": rng.uniform(0.3, 1, ASSETS),
        "forecast": forecast,
        "loadings": rng.normal(0, 0.3, (ASSETS, FACTORS)),
    }


def with_jax(
    signals: Tensor,
    returns: Tensor,
    A: Tensor,
    low: Tensor,
    high: Tensor,
    specific: Tensor,
    forecast: Tensor,
    loadings: Tensor,
) -> Tensor:
    """The system is inverted once, outside the loop, and the duals are scaled."""
    system = loadings @ loadings.T + jnp.diag(specific + SIGMA) + RHO * A.T @ A
    inverse = ALPHA * jax.scipy.linalg.cho_solve(jax.scipy.linalg.cho_factor(system), jnp.eye(ASSETS))
    expected, back = signals @ forecast, RHO * A

    def step(state: tuple[Tensor, ...], _: None) -> tuple[tuple[Tensor, ...], None]:
        x, z, u = state
        trial = (SIGMA * x + expected + (z - u) @ back) @ inverse
        v = trial @ A.T + (1 - ALPHA) * z + u
        z = jnp.where(v < low, low, jnp.where(v > high, high, v))
        return (trial + (1 - ALPHA) * x, z, v - z), None

    zero = jnp.zeros((len(signals), len(A)))
    (x, _, _), _ = lax.scan(step, (jnp.zeros_like(expected), zero, zero), length=STEPS)
    realised = (x * returns).sum(1)
    return 0.5 * realised.var() - realised.mean()


WORKLOAD = Workload(
    __file__, size=128, make_inputs=make_inputs, twins={"jax": with_jax}, gradients=("forecast", "loadings")
)
