"""A life-cycle savings problem by endogenous grid points, and the gradient of its misfit to wealth by age."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.jax_indexing import UNCHECKED, take, take_flat
from workloads.common.libraries import jnp, lax

AGES, STATES = 60, 9


def make_inputs(rng: Generator, points: int) -> Arrays:
    age, z = np.arange(AGES) / AGES, np.linspace(-1, 1, STATES)
    transition = np.exp(-0.5 * ((z - 0.95 * z[:, None]) / 0.17) ** 2)
    return {
        "assets": np.expm1(np.linspace(0, np.log(61), points)),
        "income": np.where(age < 0.7, 1 + 2 * age * (1 - age), 0.6)[:, None] * np.exp(z),
        "transition": transition / transition.sum(1, keepdims=True),
        "observed": rng.normal(6 * np.sin(np.pi * age**2), 0.1),
        "interest": np.array(0.03),
        "beta": np.array(0.96),
        "gamma": np.array(2.1),
    }


def with_jax(
    assets: Tensor,
    income: Tensor,
    transition: Tensor,
    observed: Tensor,
    interest: Tensor,
    beta: Tensor,
    gamma: Tensor,
) -> Tensor:
    """One unrolled search serves both passes, since a policy's segment is its bin."""
    points = len(assets)
    first = np.arange(STATES, dtype=np.int32)[:, None] * points
    gross, gaps = (1 + interest) * assets, jnp.diff(assets)

    def earlier(consumption: Tensor, wages: Tensor) -> tuple[Tensor, Pair]:
        expected = beta * (1 + interest) * (transition @ jnp.exp(-gamma * jnp.log(consumption)))
        knots, cash = assets + jnp.exp(jnp.log(expected) * (-1 / gamma)), gross + wages[:, None]
        at, n = jnp.broadcast_to(first, (STATES, points)), points - 1
        while n > 1:
            at, n = jnp.where(take_flat(knots, at + n // 2) <= cash, at + n // 2, at), n - n // 2
        low = take_flat(knots, at)
        share = jnp.clip((cash - low) / (take_flat(knots, at + 1) - low), 0, 1)
        return cash - take(assets, at - first) - share * take(gaps, at - first), (at, share)

    def later(mass: Tensor, policy: Pair) -> Pair:
        at, share = policy
        stay, rise = (
            jnp.zeros(mass.size).at[at.ravel()].add(part.ravel(), indices_are_sorted=True, **UNCHECKED)
            for part in (mass * (1 - share), mass * share)
        )
        mass = transition.T @ (stay + jnp.pad(rise[:-1], (1, 0))).reshape(STATES, points)
        return mass, (mass * assets).sum()

    _, policies = lax.scan(earlier, gross + income[-1][:, None], income, reverse=True)
    _, wealth = lax.scan(later, jnp.zeros((STATES, points)).at[:, 0].set(1 / STATES), policies)
    return ((wealth - observed) ** 2).mean()


WORKLOAD = Workload(
    __file__, size=250, make_inputs=make_inputs, twins={"jax": with_jax}, gradients=("beta", "gamma")
)
