"""The gradient through D2Q9 lattice Boltzmann flow in a periodic porous medium, by its map of solidity."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.jax_loops import recomputed
from workloads.common.libraries import jnp, lax

STEPS, HEIGHT, TAU, PUSH = 40, 64, 0.8, 1e-3
CX, CY = (0, 1, 0, -1, 0, 1, -1, -1, 1), (0, 0, 1, 0, -1, 1, 1, -1, -1)
DIRECTIONS = tuple(zip(CX, CY, strict=True))
WEIGHTS = (4 / 9,) + (1 / 9,) * 4 + (1 / 36,) * 4

Populations = list[Tensor]  # A grid for each direction.


def make_inputs(rng: Generator, width: int) -> Arrays:
    x, y = np.meshgrid(*(np.arange(n) * 2 * np.pi / n for n in (width, HEIGHT)), indexing="ij")
    solidity = 0.7 * (np.sin(3 * x) * np.sin(2 * y)).clip(0) + 0.1 * rng.random(x.shape)
    return {
        "start": np.array([0.05 + 0.02 * np.cos(y), 0.02 * np.sin(x)], np.float32),
        "wanted": np.array([0.1 * np.sin(y / 2), 0 * x], np.float32),
        "solidity": solidity.astype(np.float32),
    }


def signed_sum(signs: Sequence[int], values: Sequence[Tensor]) -> Tensor:
    terms = [value if sign > 0 else -value for sign, value in zip(signs, values, strict=True) if sign]
    return sum(terms[1:], terms[0]) if terms else 0.0


def moments(f: Populations) -> tuple[Tensor, Tensor, Tensor]:
    rho = sum(f[1:], f[0])
    return rho, signed_sum(CX, f) / rho, signed_sum(CY, f) / rho


def equilibrium(rho: Tensor, ux: Tensor, uy: Tensor) -> Populations:
    rest, speeds = 1 - 1.5 * (ux * ux + uy * uy), (signed_sum(c, (ux, uy)) for c in DIRECTIONS)
    return [w * rho * (rest + cu * (3 + 4.5 * cu)) for w, cu in zip(WEIGHTS, speeds, strict=True)]


def with_jax(start: Tensor, wanted: Tensor, solidity: Tensor) -> Tensor:
    openness = 1 - solidity**3

    def step(f: Populations, _: None) -> tuple[Populations, None]:
        rho, ux, uy = moments(f)
        settled = equilibrium(rho / TAU, openness * (ux + TAU * PUSH), openness * uy)
        collided = [(1 - 1 / TAU) * p + e for p, e in zip(f, settled, strict=True)]
        return [jnp.roll(p, c, (0, 1)) for p, c in zip(collided, DIRECTIONS, strict=True)], None

    f, _ = lax.scan(recomputed(step), equilibrium(jnp.ones_like(solidity), *start), length=STEPS)
    _, ux, uy = moments(f)
    return ((ux - wanted[0]) ** 2 + (uy - wanted[1]) ** 2).sum()


WORKLOAD = Workload(
    __file__, size=128, make_inputs=make_inputs, twins={"jax": with_jax}, gradients=("solidity",)
)
