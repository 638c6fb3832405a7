"""The densities of many small Gaussians, each with its own covariance."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jnp, lax, torch


def make_inputs(rng: Generator, batch: int) -> Arrays:
    roots = rng.normal(size=(batch, 6, 6))
    return {"covariances": roots @ roots.swapaxes(1, 2) + np.eye(6), "residuals": rng.normal(size=(batch, 6))}


def with_jax(covariances: Tensor, residuals: Tensor) -> Tensor:
    """Spelled out on vectors over the batch, which is much faster than a call to LAPACK for each matrix."""
    width = residuals.shape[1]
    L: dict[tuple[int, int], Tensor] = {}
    z: list[Tensor] = []
    scales = []
    for j in range(width):
        scales.append(lax.rsqrt(covariances[:, j, j] - sum(L[j, k] ** 2 for k in range(j))))
        for i in range(j + 1, width):
            L[i, j] = (covariances[:, i, j] - sum(L[i, k] * L[j, k] for k in range(j))) * scales[j]
        z.append((residuals[:, j] - sum(L[j, k] * z[k] for k in range(j))) * scales[j])
    return sum(0.5 * entry * entry - jnp.log(scale) for entry, scale in zip(z, scales, strict=True))


def with_torch(covariances: Tensor, residuals: Tensor) -> Tensor:
    L, _ = torch.linalg.cholesky_ex(covariances)
    z = torch.linalg.solve_triangular(L, residuals[:, :, None], upper=False)
    return 0.5 * (z * z).sum((1, 2)) + L.diagonal(dim1=1, dim2=2).log().sum(1)


WORKLOAD = Workload(
    __file__, size=10_000, make_inputs=make_inputs, twins={"jax": with_jax, "torch": with_torch}
)
