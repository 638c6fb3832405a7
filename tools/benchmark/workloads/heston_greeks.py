"""The price of an Asian option under Heston's model, by Monte Carlo, and its pathwise greeks."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax

STEPS = 64


def make_inputs(rng: Generator, paths: int) -> Arrays:
    return {
        "draws": rng.normal(size=(paths, STEPS, 2)),
        "spot": np.array(100.0),
        "v0": np.array(0.04),
        "kappa": np.array(1.5),
        "theta": np.array(0.05),
        "xi": np.array(0.3),
        "rho": np.array(-0.7),
        "rate": np.array(0.03),
        "strike": np.array(100.0),
    }


def with_jax(
    draws: Tensor,
    spot: Tensor,
    v0: Tensor,
    kappa: Tensor,
    theta: Tensor,
    xi: Tensor,
    rho: Tensor,
    rate: Tensor,
    strike: Tensor,
) -> Tensor:
    """Moves all paths at once, along the last axis."""
    dt, one = 1 / STEPS, jnp.ones(len(draws))
    # Constants have an element for each path, so that their adjoints are summed once and not at each step.
    constants = rate * dt, kappa * theta * dt, kappa * dt, xi * rho, xi * jnp.sqrt(1 - rho**2)
    drift, level, pull, shared, own = (constant * one for constant in constants)

    def step(state: tuple[Tensor, ...], z: Tensor) -> tuple[tuple[Tensor, ...], None]:
        s, v, total = state
        floored = jnp.maximum(v, 1e-4)
        vol = jnp.sqrt(floored * dt)
        s = s * jnp.exp(drift - floored * (dt / 2) + vol * z[0])
        return (s, v + level - pull * floored + vol * (shared * z[0] + own * z[1]), total + s), None

    (_, _, total), _ = lax.scan(
        jax.checkpoint(step), (spot * one, v0 * one, 0 * one), draws.transpose(1, 2, 0)
    )
    return jnp.exp(-rate) * jnp.maximum(total / STEPS - strike, 0).mean()


WORKLOAD = Workload(
    __file__,
    size=8192,
    make_inputs=make_inputs,
    twins={"jax": with_jax},
    gradients=("spot", "v0", "kappa", "theta", "xi", "rho", "rate"),
)
