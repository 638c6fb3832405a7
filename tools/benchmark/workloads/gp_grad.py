"""The marginal likelihood of an exact Gaussian process, and its gradient.

As libraries for Gaussian processes do, both twins take distances by a product, and give the gradient by the
kernel matrix in closed form. They attach it to the cost through a linear term whose value is zero.
"""

from types import ModuleType

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax, torch


def make_inputs(rng: Generator, points: int) -> Arrays:
    return {
        "X": rng.normal(size=(points, 5)),
        "y": rng.normal(size=points),
        "log_scales": rng.normal(0, 0.2, 5),
        "log_gain": np.array(0.1),
        "log_noise": np.array(-2.0),
    }


def kernel(xp: ModuleType, X: Tensor, log_scales: Tensor, log_gain: Tensor, log_noise: Tensor) -> Tensor:
    Z = X / xp.exp(log_scales)
    half = 0.5 * (Z * Z).sum(1)
    return xp.exp(Z @ Z.T - half[:, None] - (half - log_gain)) + xp.exp(log_noise) * xp.eye(
        len(X), dtype=X.dtype
    )


def with_jax(y: Tensor, **kernel_inputs: Tensor) -> Tensor:
    K = kernel(jnp, **kernel_inputs)
    fixed = lax.stop_gradient(K)
    L = lax.linalg.cholesky(fixed, symmetrize_input=False)
    root = jax.scipy.linalg.solve_triangular(L, jnp.eye(len(y)), lower=True)
    z = root @ y
    a = z @ root
    cost, slope = 0.5 * z @ z + jnp.log(jnp.diagonal(L)).sum(), root.T @ root - a[:, None] * a
    return cost + 0.5 * (slope * (K - fixed)).sum()


def with_torch(y: Tensor, **kernel_inputs: Tensor) -> Tensor:
    K = kernel(torch, **kernel_inputs)
    with torch.no_grad():
        L = torch.linalg.cholesky(K)
        inverse = torch.cholesky_inverse(L).T
        a = inverse @ y
        cost, slope = 0.5 * a @ y + L.diagonal().log().sum(), inverse.addr_(a, a, alpha=-1)
    linear = 0.5 * slope.reshape(-1) @ K.reshape(-1)
    return cost + (linear - linear.detach())


WORKLOAD = Workload(
    __file__,
    size=1000,
    make_inputs=make_inputs,
    twins={"jax": with_jax, "torch": with_torch},
    gradients=("log_scales", "log_gain", "log_noise"),
)
