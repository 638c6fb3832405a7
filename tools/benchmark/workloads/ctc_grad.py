"""The connectionist temporal classification loss and its gradient."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.data import noise
from workloads.common.libraries import functional, jax, jnp, lax

NEVER = np.float32(-1e30)


def make_inputs(rng: Generator, batch: int) -> Arrays:
    return {"logits": noise(rng, 150, batch, 32), "labels": rng.integers(1, 32, size=(batch, 30))}


def with_jax(logits: Tensor, labels: Tensor) -> Tensor:
    batch, length = labels.shape
    path = jnp.zeros((batch, 2 * length + 1), labels.dtype).at[:, 1::2].set(labels)
    may_skip = path != jnp.pad(path, [(0, 0), (2, 0)])[:, :-2]

    def step(alpha: Tensor, emission: Tensor) -> tuple[Tensor, None]:
        moved, skipped = (lax.pad(alpha, NEVER, [(0, 0, 0), (by, -by, 0)]) for by in (1, 2))
        skipped = jnp.where(may_skip, skipped, NEVER)
        top = lax.stop_gradient(jnp.maximum(jnp.maximum(alpha, moved), skipped))
        total = jnp.exp(alpha - top) + jnp.exp(moved - top) + jnp.exp(skipped - top)
        return top + jnp.log(total) + emission, None

    emissions = jnp.einsum("tbc,bsc->tbs", jax.nn.log_softmax(logits), jax.nn.one_hot(path, logits.shape[2]))
    alpha, _ = lax.scan(step, jnp.full(path.shape, NEVER).at[:, 0].set(0), emissions)
    return -jnp.logaddexp(alpha[:, -1], alpha[:, -2]).sum()


def with_torch(logits: Tensor, labels: Tensor) -> Tensor:
    batch, length = labels.shape
    return functional.ctc_loss(
        logits.log_softmax(2), labels, [len(logits)] * batch, [length] * batch, reduction="sum"
    )


WORKLOAD = Workload(
    __file__,
    size=32,
    make_inputs=make_inputs,
    twins={"jax-fused": with_jax, "torch": with_torch},
    gradients=("logits",),
)
