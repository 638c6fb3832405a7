"""Vecchia's likelihood of a Gaussian process, from each site's nearest earlier ones, and its gradient."""

import math

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax

NEIGHBOURS, CHUNK = 15, 40


def make_inputs(rng: Generator, count: int) -> Arrays:
    sites = rng.random((count + NEIGHBOURS, 2))
    groups = [
        np.r_[np.argsort(((sites[:i] - sites[i]) ** 2).sum(1))[:NEIGHBOURS], i]
        for i in range(NEIGHBOURS, len(sites))
    ]
    field = np.cos(sites @ rng.normal(0, 12, (2, 50)) + rng.uniform(0, 7, 50)).sum(1) / 5
    return {
        "sites": sites,
        "values": rng.normal(field, 0.3),
        "groups": np.array(groups),
        "theta": np.r_[np.log([0.1, 0.15, 1, 0.1]), 0.1],
    }


def kriging_weights(A: Tensor, k: Tensor) -> Tensor:
    """By a Cholesky factor, but differentiated as a solve."""
    L = lax.linalg.cholesky(lax.stop_gradient(A).transpose(2, 0, 1), symmetrize_input=False)

    def solve(_: object, right: Tensor) -> Tensor:
        return jax.scipy.linalg.cho_solve((L, True), right.T[..., None])[..., 0].T

    return lax.custom_linear_solve(lambda v: (A * v).sum(1), k, solve, symmetric=True)


def with_jax(sites: Tensor, values: Tensor, groups: Tensor, theta: Tensor) -> Tensor:
    """Each chunk of groups is differentiated while it is in cache. Groups are last."""

    def cost(theta: Tensor, chunk: Tensor) -> Tensor:
        x, y, z = (a.at[chunk.T].get(mode="promise_in_bounds") for a in (sites[:, 0], sites[:, 1], values))
        (a, b), variance, nugget = 3 * jnp.exp(-2 * theta[:2]), jnp.exp(theta[2]), jnp.exp(theta[3])
        r = jnp.sqrt(a * (x[:, None] - x) ** 2 + b * (y[:, None] - y) ** 2 + 1e-300)
        K = variance * (1 + r) * jnp.exp(-r) + nugget * np.eye(NEIGHBOURS + 1)[..., None]
        k, z = K[-1, :-1], z - theta[4]
        w = kriging_weights(K[:-1, :-1], k)
        left = variance + nugget - (w * k).sum(0)
        return 0.5 * ((z[-1] - (w * z[:-1]).sum(0)) ** 2 / left + jnp.log(left)).sum()

    fixed, chunks = lax.stop_gradient(theta), groups.reshape(-1, math.gcd(CHUNK, len(groups)), NEIGHBOURS + 1)
    costs, slopes = lax.map(lambda chunk: jax.value_and_grad(cost)(fixed, chunk), chunks)
    return costs.sum() + slopes.sum(0) @ (theta - fixed)


WORKLOAD = Workload(
    __file__, size=3000, make_inputs=make_inputs, twins={"jax": with_jax}, gradients=("theta",)
)
