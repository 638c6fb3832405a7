"""The observed information of Heckman's selection model, in which only those who work have wages."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax

P, Q = 16, 20  # The regressors of the wage, and of the choice to work.


def make_inputs(rng: Generator, people: int) -> Arrays:
    Z = rng.normal(size=(people, Q))
    Z[:, 0] = 1
    X, beta, gamma = Z[:, :P].copy(), rng.normal(0, 0.3, P), np.r_[0.5, rng.normal(0, 0.2, Q - 1)]
    shared, own = rng.normal(size=(2, people))
    works = Z @ gamma + shared > 0
    return {
        "X": X,
        "Z": Z,
        "wages": works * (X @ beta + 0.3 * shared + 0.5 * own),
        "works": works,
        "theta": rng.normal(np.r_[beta, gamma, -0.5, 0.5], 0.01),
    }


def derivative(f: Callable[..., Tensor], i: int) -> Callable[..., Tensor]:
    """Of an elementwise function, by one argument."""
    return lambda *x: jax.jvp(lambda v: f(*x[:i], v, *x[i + 1 :]), (x[i],), (jnp.ones_like(x[i]),))[1]


def with_jax(X: Tensor, Z: Tensor, wages: Tensor, works: Tensor, theta: Tensor) -> Tensor:
    """A row depends on two linear indices and two scalars. Products with X and Z expand its 4 x 4 Hessian."""

    def rows(fitted: Tensor, index: Tensor, log_sigma: Tensor, tau: Tensor) -> Tensor:
        residual = (wages - fitted) * jnp.exp(-log_sigma)
        chosen = jnp.where(works, index * jnp.cosh(tau) + residual * jnp.sinh(tau), -index)
        return jnp.where(works, residual**2 / 2 + log_sigma, 0) - jax.scipy.special.log_ndtr(chosen)

    at = X @ theta[:P], Z @ theta[P:-2], theta[-2], theta[-1]
    upper = {(i, j): derivative(derivative(rows, j), i)(*at) for j in range(4) for i in range(j + 1)}
    h = lax.optimization_barrier(upper)
    xx, xz, zz = X.T @ (h[0, 0][:, None] * X), (h[0, 1][:, None] * X).T @ Z, Z.T @ (h[1, 1][:, None] * Z)
    sx, sz = jnp.stack([h[0, 2], h[0, 3]]) @ X, jnp.stack([h[1, 2], h[1, 3]]) @ Z
    ss = jnp.array([[h[2, 2].sum(), h[2, 3].sum()], [h[2, 3].sum(), h[3, 3].sum()]])
    return jnp.block([[xx, xz, sx.T], [xz.T, zz, sz.T], [sx, sz, ss]])


WORKLOAD = Workload(__file__, size=30_000, make_inputs=make_inputs, twins={"jax": with_jax})
