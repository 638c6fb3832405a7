"""The mathematics that reads the same in both peers. `xp` is jax.numpy or torch."""

import math
from types import ModuleType
from typing import Any, TypeAlias

Tensor: TypeAlias = Any
Tensors = dict[str, Tensor]


def segment_steps(steps: int) -> int:
    """The segment length for checkpointing by hand: near the square root, and leaving no remainder."""
    return max(length for length in range(1, math.isqrt(steps) + 1) if steps % length == 0)


def elementwise(xp: ModuleType, x: Tensor, y: Tensor) -> Tensor:
    return xp.tanh(0.5 * x + y) * xp.exp(-0.5 * x * x) + 0.1 * y


def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


def logreg_cost(
    xp: ModuleType,
    nn: ModuleType,
    X: Tensor,
    y: Tensor,
    group: Tensor,
    beta: Tensor,
    z: Tensor,
    log_tau: Tensor,
) -> Tensor:
    tau = xp.exp(log_tau)
    eta = X @ beta + (tau * z)[group]
    prior = 0.5 * ((beta**2).sum() + (z**2).sum() + tau**2) - log_tau
    return prior + (nn.softplus(eta) - y * eta).sum()


def psi2_term(xp: ModuleType, mean: Tensor, variance: Tensor, Z: Tensor, lengths2: Tensor) -> Tensor:
    u = (mean - Z) / xp.sqrt(2 * lengths2 + 4 * variance)
    a = -0.5 * (u * u).sum(1) - 0.25 * xp.log1p(2 * variance / lengths2).sum()
    return xp.exp(a[:, None] + a - u @ u.T)


def psi2_cost(xp: ModuleType, total: Tensor, Z: Tensor, lengths2: Tensor) -> Tensor:
    distances = ((Z[:, None] - Z) ** 2 / lengths2).sum(2)
    factor = xp.linalg.cholesky(xp.eye(len(Z)) + total * xp.exp(-0.25 * distances))
    return xp.log(factor.diagonal()).sum()


def hmm_emissions(ys: Tensor, means: Tensor) -> Tensor:
    return -0.5 * (ys[:, None] - means) ** 2
