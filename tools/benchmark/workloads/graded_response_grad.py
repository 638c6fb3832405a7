"""The gradient of a hierarchical model of graded responses: gathers and a branch for each observation."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jax, jnp

PEOPLE, ITEMS, SCHOOLS, CUTS = 5000, 120, 50, 4


def make_inputs(rng: Generator, responses: int) -> Arrays:
    return {
        "person": np.sort(rng.integers(PEOPLE, size=responses)),
        "item": rng.integers(ITEMS, size=responses),
        "grade": rng.integers(CUTS + 1, size=responses),
        "school": rng.integers(SCHOOLS, size=PEOPLE),
        "ability": rng.normal(size=PEOPLE),
        "school_mean": rng.normal(0, 0.5, SCHOOLS),
        "log_spread": np.array(-0.2),
        "log_slope": rng.normal(0, 0.2, ITEMS),
        "raw_cuts": rng.normal(0, 0.3, (ITEMS, CUTS)) - 1.5 * (np.arange(CUTS) == 0),
    }


def take(table: Tensor, index: Tensor, is_sorted: bool = False) -> Tensor:
    return table.at[index].get(
        mode="promise_in_bounds", wrap_negative_indices=False, indices_are_sorted=is_sorted
    )


def with_jax(
    person: Tensor,
    item: Tensor,
    grade: Tensor,
    school: Tensor,
    ability: Tensor,
    school_mean: Tensor,
    log_spread: Tensor,
    log_slope: Tensor,
    raw_cuts: Tensor,
) -> Tensor:
    """Adds a far cut at each end, in place of the branches."""
    cuts = jnp.cumsum(jnp.concatenate([raw_cuts[:, :1], jnp.exp(raw_cuts[:, 1:])], 1), 1)
    cuts = jnp.pad(cuts, [(0, 0), (1, 1)], constant_values=[(0, 0), (-100, 100)])
    theta = school_mean[school] + jnp.exp(log_spread) * ability
    eta = take(jnp.exp(log_slope), item) * take(theta, person, is_sorted=True)
    cell = item * (CUTS + 1) + grade
    upper = jax.nn.sigmoid(take(cuts[:, 1:].ravel(), cell) - eta)
    chance = upper - jax.nn.sigmoid(take(cuts[:, :-1].ravel(), cell) - eta)
    prior = sum((a**2).sum() for a in (ability, school_mean, log_spread, log_slope, raw_cuts)) / 2
    return prior - jnp.log(chance).sum()


WORKLOAD = Workload(
    __file__,
    size=200_000,
    make_inputs=make_inputs,
    twins={"jax": with_jax},
    gradients=("ability", "school_mean", "log_spread", "log_slope", "raw_cuts"),
)
