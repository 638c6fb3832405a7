"""Chains of Hamiltonian Monte Carlo on a sparse logistic regression."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax

ROWS, FEATURES, SAMPLES, LEAPS = 1000, 25, 5, 16


def make_inputs(rng: Generator, chains: int) -> Arrays:
    X = rng.normal(size=(ROWS, FEATURES))
    truth = rng.normal(size=FEATURES) * np.where(rng.random(FEATURES) < 0.3, 0.7, 0.05)
    logs = rng.normal(-0.4, 0.2, (chains, FEATURES + 1))
    return {
        "X": X,
        "y": (rng.logistic(size=ROWS) < X @ truth).astype(np.float64),
        "starts": np.c_[
            logs, rng.normal(truth, 0.07, (chains, FEATURES)) / np.exp(logs[:, :1] + logs[:, 1:])
        ],
        "momenta": rng.normal(size=(chains, SAMPLES, 2 * FEATURES + 1)),
        "uniforms": rng.random((chains, SAMPLES)),
        "step": np.array(0.04),
    }


def with_jax(X: Tensor, y: Tensor, starts: Tensor, momenta: Tensor, uniforms: Tensor, step: Tensor) -> Tensor:
    """All chains share each product, and only a trajectory's end computes the energy."""
    signed = lax.optimization_barrier((X * (1 - 2 * y)[:, None]).T)  # The labels fold into the features.
    softplus = jax.custom_jvp(lambda x: jnp.maximum(x, 0) + jnp.log(1 + jnp.exp(-abs(x))))
    softplus.defjvps(lambda dx, _, x: dx * (1 / (1 + jnp.exp(-x))))

    def potential(q: Tensor) -> Pair:
        logs, raw = q[:, : FEATURES + 1], q[:, FEATURES + 1 :]
        energy = softplus((raw * jnp.exp(logs[:, :1] + logs[:, 1:])) @ signed).sum(1)
        energy += 0.5 * ((jnp.exp(logs) - logs).sum(1) + (raw**2).sum(1))
        return energy.sum(), energy

    slope_and_energy = jax.grad(potential, has_aux=True)

    def leap(_: Tensor, state: Pair) -> Pair:
        q, p = state
        p -= step * slope_and_energy(q)[0]
        return q + step * p, p

    def transition(state: tuple[Tensor, ...], draws: Pair) -> tuple[tuple[Tensor, ...], Tensor]:
        (q, slope, energy), (kick, log_chance) = state, draws
        p = kick - step / 2 * slope
        new_q, p = lax.fori_loop(0, LEAPS - 1, leap, (q + step * p, p))
        new_slope, new_energy = slope_and_energy(new_q)
        accept = log_chance < energy - new_energy + (kick**2 - (p - step / 2 * new_slope) ** 2).sum(1) / 2
        q = jnp.where(accept[:, None], new_q, q)
        return (q, jnp.where(accept[:, None], new_slope, slope), jnp.where(accept, new_energy, energy)), q

    draws = momenta.swapaxes(0, 1), jnp.log(uniforms.T)
    _, samples = lax.scan(transition, (starts, *slope_and_energy(starts)), draws)
    return samples.swapaxes(0, 1)


WORKLOAD = Workload(__file__, size=16, make_inputs=make_inputs, twins={"jax-fused": with_jax})
