"""The gradient of a sparse Gaussian process's second kernel statistic, a long sum of matrices."""

from types import ModuleType

from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.jax_loops import recomputed
from workloads.common.libraries import jnp, lax, torch


def make_inputs(rng: Generator, points: int) -> Arrays:
    return {
        "means": rng.normal(size=(points, 4)),
        "variances": rng.uniform(0.05, 0.5, (points, 4)),
        "Z": rng.normal(size=(150, 4)),
        "lengths": rng.uniform(0.8, 1.5, 4),
    }


def psi2_term(xp: ModuleType, mean: Tensor, variance: Tensor, Z: Tensor, lengths2: Tensor) -> Tensor:
    u = (mean - Z) / xp.sqrt(2 * lengths2 + 4 * variance)
    a = -0.5 * (u * u).sum(1) - 0.25 * xp.log1p(2 * variance / lengths2).sum()
    return xp.exp(a[:, None] + a - u @ u.T)


def psi2_cost(xp: ModuleType, total: Tensor, Z: Tensor, lengths2: Tensor) -> Tensor:
    distances = ((Z[:, None] - Z) ** 2 / lengths2).sum(2)
    factor = xp.linalg.cholesky(xp.eye(len(Z)) + total * xp.exp(-0.25 * distances))
    return xp.log(factor.diagonal()).sum()


def with_jax(means: Tensor, variances: Tensor, Z: Tensor, lengths: Tensor) -> Tensor:
    lengths2 = lengths**2

    def step(total: Tensor, point: Pair) -> tuple[Tensor, None]:
        return total + psi2_term(jnp, *point, Z, lengths2), None

    total, _ = lax.scan(recomputed(step), jnp.zeros((len(Z), len(Z))), (means, variances))
    return psi2_cost(jnp, total, Z, lengths2)


def with_torch(means: Tensor, variances: Tensor, Z: Tensor, lengths: Tensor) -> Tensor:
    lengths2 = lengths**2
    points = zip(means, variances, strict=True)
    total = sum(psi2_term(torch, mean, variance, Z, lengths2) for mean, variance in points)
    return psi2_cost(torch, total, Z, lengths2)


WORKLOAD = Workload(
    __file__,
    size=2000,
    make_inputs=make_inputs,
    twins={"jax-fused": with_jax, "torch": with_torch},
    gradients=("Z", "lengths"),
)
