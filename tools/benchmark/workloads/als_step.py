"""Half a sweep of alternating least squares: a small linear system for each user."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.data import noise
from workloads.common.libraries import functional, jax, jnp, lax, torch

ITEMS, MOST_SEEN, RANK = 5000, 60, 32


def make_inputs(rng: Generator, users: int) -> Arrays:
    counts = rng.geometric(0.4, (users, MOST_SEEN))
    is_seen = np.arange(MOST_SEEN) < rng.integers(MOST_SEEN // 3, MOST_SEEN + 1, (users, 1))
    return {
        "factors": noise(rng, ITEMS, RANK, spread=0.1),
        "items": rng.integers(ITEMS, size=(users, MOST_SEEN)),
        "counts": (counts * is_seen).astype(np.float32),
        "ridge": np.array(0.1, np.float32),
    }


def with_jax(factors: Tensor, items: Tensor, counts: Tensor, ridge: Tensor) -> Tensor:
    Y, confidence = factors[items], 10 * jnp.log1p(counts)
    A = factors.T @ factors + ridge * jnp.eye(RANK) + (Y * confidence[..., None]).mT @ Y
    b = jnp.einsum("uk,ukr->ur", jnp.where(counts > 0, 1 + confidence, 0), Y)
    L = lax.linalg.cholesky(A, symmetrize_input=False)
    return jax.scipy.linalg.cho_solve((L, True), b[..., None])[..., 0]


def with_torch(factors: Tensor, items: Tensor, counts: Tensor, ridge: Tensor) -> Tensor:
    Y, confidence = functional.embedding(items, factors), 10 * counts.log1p()
    A = torch.baddbmm(factors.T @ factors + ridge * torch.eye(RANK), (Y * confidence[..., None]).mT, Y)
    b = torch.where(counts > 0, 1 + confidence, 0)[:, None] @ Y
    return torch.linalg.solve_ex(A, b.mT)[0][..., 0]


WORKLOAD = Workload(
    __file__, size=1500, make_inputs=make_inputs, twins={"jax": with_jax, "torch": with_torch}
)
