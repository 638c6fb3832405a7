"""The energy of a periodic cell under a Behler-Parrinello network, and its gradient by the atoms."""

import math

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.data import noise
from workloads.common.libraries import jax, jnp, lax

NEIGHBOURS, NEAR, GROUP = 40, 12, 100


def make_inputs(rng: Generator, atoms: int) -> Arrays:
    side = max(4, round(atoms ** (1 / 3)))  # So that an atom has enough neighbours.
    box, x = 2.6 * side, rng.normal(2.6 * np.indices((side,) * 3).reshape(3, -1).T, 0.25)
    d = x - x[:, None]
    by_distance = np.argsort(((d - box * np.round(d / box)) ** 2).sum(2))
    return {
        "positions": x.astype(np.float32, order="C"),
        "neighbours": by_distance[:, 1 : NEIGHBOURS + 1].copy(),
        "box": np.array(box, np.float32),
        "W1": noise(rng, 48, 64, spread=0.3),
        "W2": noise(rng, 64, 32, spread=0.15),
        "W3": noise(rng, 32, spread=0.2),
    }


def cutoff(r: Tensor, reach: float) -> Tensor:
    return jnp.where(r < reach, 0.5 * jnp.cos(np.pi / reach * r) + 0.5, 0)


def column(values: Tensor) -> Tensor:
    return values.astype(np.float32)[:, None, None]


def symmetry_functions(d: Tensor) -> Tensor:
    """Only distinct pairs of neighbours are formed, the shifted cosine is expanded, and atoms are last."""
    r = jnp.sqrt(d[0] ** 2 + d[1] ** 2 + d[2] ** 2)
    shells = jnp.exp(-16 * (r - column(0.9 + 0.27 * np.arange(16))) ** 2)
    radial = jnp.einsum("smn,mn->sn", shells, 0.25 * cutoff(r, 5.2))
    near, shifts = r[:NEAR], (np.arange(8) + 0.5) * np.pi / 8
    each = jnp.concatenate([d[:, :NEAR] / near, near[None], cutoff(near, 3.5)[None]])
    j, k = (np.eye(NEAR, dtype=np.float32)[i] @ each for i in np.triu_indices(NEAR, 1))
    c = 0.95 * (j[0] * k[0] + j[1] * k[1] + j[2] * k[2])
    by_angle = (0.5 + c * column(np.cos(shifts) / 2) + jnp.sqrt(1 - c * c) * column(np.sin(shifts) / 2)) ** 32
    by_length = jnp.exp(-8 * ((j[3] + k[3]) / 2 - column(0.9 + 0.65 * np.arange(4))) ** 2) * (2 * j[4] * k[4])
    angular = jnp.einsum("apn,spn->asn", by_angle, by_length)
    return jnp.concatenate([radial, angular.reshape(32, -1)])


def with_jax(
    positions: Tensor, neighbours: Tensor, box: Tensor, W1: Tensor, W2: Tensor, W3: Tensor
) -> Tensor:
    """Each group of atoms is differentiated while it is in cache."""

    def energy(d: Tensor) -> Tensor:
        return (W3 @ jnp.tanh(W2.T @ jnp.tanh(W1.T @ symmetry_functions(d)))).sum()

    d = (positions.at[neighbours].get(mode="promise_in_bounds") - positions[:, None]).T
    d -= box * jnp.round(d / box)
    d = d.reshape(3, NEIGHBOURS, -1, math.gcd(GROUP, len(positions))).transpose(2, 0, 1, 3)
    fixed = lax.stop_gradient(d)
    energies, slopes = lax.map(jax.value_and_grad(energy), fixed)
    return energies.sum() + (slopes * (d - fixed)).sum()


WORKLOAD = Workload(
    __file__, size=1000, make_inputs=make_inputs, twins={"jax": with_jax}, gradients=("positions",)
)
