"""The simulated likelihood of a panel mixed logit, and its gradient."""

import math

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.libraries import jnp, lax

TASKS, OPTIONS, TASTES, DRAWS = 10, 4, 6, 200


def make_inputs(rng: Generator, people: int) -> Arrays:
    x, centre = rng.normal(size=(people, TASKS, OPTIONS, TASTES)), rng.normal(0, 0.5, TASTES)
    utility = np.einsum("ntjk,nk->ntj", x, rng.normal(centre, 0.5, (people, TASTES)))
    return {
        "attributes": x,
        "chosen": rng.gumbel(utility).argmax(2),
        "draws": rng.normal(size=(people, DRAWS, TASTES)),
        "centre": centre,
        "factor": rng.normal(0.4 * np.eye(TASTES), 0.05),
    }


def with_jax(attributes: Tensor, chosen: Tensor, draws: Tensor, centre: Tensor, factor: Tensor) -> Tensor:
    """As xlogit: utilities relative to the choice, a product over the tasks, and the score in closed form."""
    order = (chosen[..., None] + np.arange(OPTIONS)) % OPTIONS
    rolled = jnp.take_along_axis(attributes, order[..., None], 2, mode="promise_in_bounds")
    x = (rolled[:, :, 1:] - rolled[:, :, :1]).transpose(0, 2, 1, 3).reshape(len(chosen), -1, TASTES)
    mu, L = lax.stop_gradient((centre, jnp.tril(factor)))

    def person(job: Pair) -> tuple[Tensor, ...]:
        x, z = job
        odds = jnp.exp(x @ L @ z.T + (x @ mu)[:, None]).reshape(OPTIONS - 1, TASKS, DRAWS)
        p: Tensor = 1 / (1 + sum(odds))
        panel = math.prod(p)
        slope = (odds * (p * panel)).reshape(-1, DRAWS)
        return jnp.sum(panel), slope.sum(1), slope @ z

    total, plain, drawn = lax.map(person, (x, draws), batch_size=20)  # Groups that stay in cache.
    x = (x / total[:, None, None]).reshape(-1, TASTES)
    by_centre, by_factor = plain.ravel() @ x, x.T @ drawn.reshape(-1, TASTES)
    cost = -jnp.log(total / DRAWS).sum()
    return cost + by_centre @ (centre - mu) + (by_factor * (jnp.tril(factor) - L)).sum()


WORKLOAD = Workload(
    __file__, size=400, make_inputs=make_inputs, twins={"jax": with_jax}, gradients=("centre", "factor")
)
