"""The likelihood of an ensemble Kalman filter on Lorenz's 1996 model, and its gradient."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.jax_loops import recomputed
from workloads.common.libraries import jax, jnp, lax

MEMBERS, SITES, DT, SUBSTEPS, SPIN_UP = 50, 40, 0.025, 2, 400
SEEN = SITES // 2


def rk4(f: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    k1 = f(x)
    k2 = f(x + DT / 2 * k1)
    k3 = f(x + DT / 2 * k2)
    return x + DT / 6 * (k1 + 2 * k2 + 2 * k3 + f(x + DT * k3))


def make_inputs(rng: Generator, cycles: int) -> Arrays:
    path = [rng.normal(8, 1, SITES)]
    for _ in range(SPIN_UP + cycles * SUBSTEPS):
        path.append(rk4(lambda x: (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8, path[-1]))
    truth, site = np.array(path[SPIN_UP::SUBSTEPS]), np.arange(SITES)
    chord = SITES / np.pi * np.sin(np.pi * (site[:, None] - site) / SITES)
    return {
        "start": rng.normal(truth[0], 1, (MEMBERS, SITES)),
        "observed": rng.normal(truth[1:, ::2]),
        "noise": rng.normal(size=(cycles, MEMBERS, SEEN)),
        "taper": np.exp(-0.5 * (chord / 5) ** 2),
        "forcing": rng.normal(7.7, 0.2, SITES),
        "inflation": np.array(1.04),
        "sigma": np.array(1.1),
    }


def with_jax(
    start: Tensor,
    observed: Tensor,
    noise: Tensor,
    taper: Tensor,
    forcing: Tensor,
    inflation: Tensor,
    sigma: Tensor,
) -> Tensor:
    """The members are last and the observed sites first, so that every slice is contiguous."""
    order = np.r_[0:SITES:2, 1:SITES:2]
    taper, forcing, eye = taper[order][:, ::2] / (MEMBERS - 1), forcing[order, None], jnp.eye(SEEN)

    def tendency(x: Tensor) -> Tensor:
        x = lax.optimization_barrier(x)  # Or XLA computes each stage again for every shift.
        even, odd = x[:SEEN], x[SEEN:]
        before = jnp.roll(odd, 1, 0)
        advection = [(odd - jnp.roll(even, 1, 0)) * before, (jnp.roll(even, -1, 0) - before) * even]
        return jnp.concatenate(advection) - x + forcing

    def cycle(x: Tensor, data: Pair) -> tuple[Tensor, Pair]:
        y, perturbed = data
        for _ in range(SUBSTEPS):
            x = rk4(tendency, x)
        centre = x.mean(1, keepdims=True)
        anomalies = inflation * (x - centre)
        x, PHt = centre + anomalies, taper * (anomalies @ anomalies[:SEEN].T)
        L = lax.linalg.cholesky(PHt[:SEEN] + sigma**2 * eye, symmetrize_input=False)
        root = jax.scipy.linalg.solve_triangular(L, eye, lower=True)  # It serves all three solves.
        x += PHt @ (root.T @ root) @ (perturbed - x[:SEEN])
        return x, (root @ (y - centre[:SEEN, 0]), jnp.diagonal(L))

    perturbed = observed[..., None] + sigma * noise.transpose(0, 2, 1)
    _, (white, diagonal) = lax.scan(recomputed(cycle), start.T[order], (observed, perturbed))
    return 0.5 * (white**2).sum() + jnp.log(diagonal).sum()


WORKLOAD = Workload(
    __file__,
    size=60,
    make_inputs=make_inputs,
    twins={"jax-fused": with_jax},
    gradients=("forcing", "inflation", "sigma"),
)
