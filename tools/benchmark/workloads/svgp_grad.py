"""The variational bound of a sparse Gaussian process classifier, and its gradient."""

from collections.abc import Callable
from types import ModuleType

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax, torch

INDUCING, WIDTH, NODES = 200, 8, 20


def make_inputs(rng: Generator, count: int) -> Arrays:
    X, (nodes, masses) = rng.normal(size=(count, WIDTH)), np.polynomial.hermite_e.hermegauss(NODES)
    return {
        "X": X,
        "signs": np.sign(rng.normal(np.sin(X[:, 0]) + X[:, 1] * X[:, 2], 0.3)),
        "nodes": nodes,
        "masses": masses / masses.sum(),
        "Z": rng.normal(size=(INDUCING, WIDTH)),
        "q_mean": rng.normal(0, 0.5, INDUCING),
        "q_root": rng.normal(0.6 * np.eye(INDUCING), 0.02),
        "log_scales": rng.normal(0.8, 0.2, WIDTH),
        "log_variance": np.array(0.2),
    }


def negative_bound(
    xp: ModuleType,
    whiten: Callable[[Tensor, Tensor], Tensor],
    erfc: Callable[[Tensor], Tensor],
    X: Tensor,
    signs: Tensor,
    nodes: Tensor,
    masses: Tensor,
    Z: Tensor,
    q_mean: Tensor,
    q_root: Tensor,
    log_scales: Tensor,
    log_variance: Tensor,
) -> Tensor:
    """The distances and the variances take one product each. The data run down the rows, as LAPACK likes."""
    per_scale, variance, S = 5**0.5 * xp.exp(-log_scales), xp.exp(log_variance), xp.tril(q_root)
    z, eye = Z * per_scale, xp.eye(INDUCING, dtype=Z.dtype)

    def matern(a: Tensor) -> Tensor:
        r2 = (a * a).sum(1)[:, None] + ((z * z).sum(1) + 1e-12) + a @ (-2 * z).T
        r = xp.sqrt(r2)
        return (1 + r + r2 * (1 / 3)) * xp.exp(log_variance - r)

    A = whiten(matern(z) + 1e-6 * eye, matern(X * per_scale))
    f_var = variance + ((A @ (S @ S.T - eye)) * A).sum(1)
    flip = -(0.5**0.5) * signs
    # The quadrature's points stay far from where erfc underflows, so log_ndtr's branches are not needed.
    expected = masses @ xp.log(0.5 * erfc(flip * (A @ q_mean) + nodes[:, None] * (flip * xp.sqrt(f_var))))
    divergence = 0.5 * ((S * S).sum() + q_mean @ q_mean - INDUCING - xp.log(xp.diagonal(S) ** 2).sum())
    return divergence - expected.sum()


def with_jax(**inputs: Tensor) -> Tensor:
    def whiten(covariance: Tensor, rows: Tensor) -> Tensor:
        L = lax.linalg.cholesky(covariance, symmetrize_input=False)
        return rows @ jax.scipy.linalg.solve_triangular(L, jnp.eye(INDUCING), lower=True).T

    return negative_bound(jnp, whiten, lax.erfc, **inputs)


def with_torch(**inputs: Tensor) -> Tensor:
    def whiten(covariance: Tensor, rows: Tensor) -> Tensor:
        return torch.linalg.solve_triangular(torch.linalg.cholesky(covariance), rows.T, upper=False).T

    return negative_bound(torch, whiten, torch.erfc, **inputs)


WORKLOAD = Workload(
    __file__,
    size=1024,
    make_inputs=make_inputs,
    twins={"jax": with_jax, "torch": with_torch},
    gradients=("Z", "q_mean", "q_root", "log_scales", "log_variance"),
)
