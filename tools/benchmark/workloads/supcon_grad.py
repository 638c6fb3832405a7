"""The supervised contrastive loss of two views of a batch, and its gradient by their embeddings."""

from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.data import noise
from workloads.common.libraries import jnp, lax

WIDTH, CLASSES, TEMPERATURE = 128, 100, 0.1


def make_inputs(rng: Generator, batch: int) -> Arrays:
    labels = rng.integers(CLASSES, size=batch)
    centres = noise(rng, CLASSES, WIDTH, spread=0.5)[labels] + noise(rng, batch, WIDTH, spread=0.5)
    first, second = centres + noise(rng, 2, batch, WIDTH)
    return {"first": first, "second": second, "labels": labels}


def with_jax(first: Tensor, second: Tensor, labels: Tensor) -> Tensor:
    """The normaliser is taken out of the sum over the positives."""
    z, classes = jnp.concatenate([first, second]), jnp.concatenate([labels, labels])
    z = z / jnp.maximum(jnp.sqrt((z * z).sum(1, keepdims=True)), 1e-12)
    others = jnp.arange(len(z))[:, None] != jnp.arange(len(z))
    positive = others & (classes[:, None] == classes)
    transposed = lax.optimization_barrier(z.T)  # The product is faster if this is stored.
    logits = jnp.where(others, (z / TEMPERATURE) @ transposed, -jnp.inf)
    top = lax.stop_gradient(logits).max(1)
    normaliser = top + jnp.log(jnp.exp(logits - top[:, None]).sum(1))
    return (normaliser - jnp.where(positive, logits, 0).sum(1) / positive.sum(1)).mean()


WORKLOAD = Workload(
    __file__, size=512, make_inputs=make_inputs, twins={"jax": with_jax}, gradients=("first", "second")
)
