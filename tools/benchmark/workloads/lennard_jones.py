"""The energy of all pairs of atoms in a periodic box, and its gradient."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jnp, lax

SPACING = 1.1


def make_inputs(rng: Generator, atoms: int) -> Arrays:
    side = max(2, round(atoms ** (1 / 3)))
    lattice = SPACING * np.array(list(np.ndindex(side, side, side)))
    return {"positions": lattice + rng.uniform(-0.1, 0.1, lattice.shape), "box": np.array(SPACING * side)}


def add_each(left: list[Tensor], right: list[Tensor]) -> list[Tensor]:
    return [a + b for a, b in zip(left, right, strict=True)]


def with_jax(positions: Tensor, box: Tensor) -> Tensor:
    """Takes the forces in closed form, in one pass over the pairs, which is much faster than `grad`."""
    fixed = lax.stop_gradient(positions)
    gaps = [axis - axis[:, None] for axis in fixed.T]
    gaps = [gap - box * jnp.round(gap * (1 / box)) for gap in gaps]
    r2 = sum(gap * gap for gap in gaps)
    inverse = jnp.where((r2 > 0) & (r2 < 9), 1 / r2, 0)
    s6 = inverse**3
    terms = [2 * (s6 * s6 - s6), *(inverse * s6 * (24 - 48 * s6) * gap for gap in gaps)]
    energy, *slopes = lax.reduce(terms, [0.0] * len(terms), add_each, [0])
    # The second term is zero, and has the slopes as its gradient.
    return energy.sum() + (jnp.stack(slopes, 1) * (positions - fixed)).sum()


WORKLOAD = Workload(
    __file__, size=1000, make_inputs=make_inputs, twins={"jax": with_jax}, gradients=("positions",)
)
