"""One momentum step of a classifier with two convolutions."""

from numpy.random import Generator

from workloads import Arrays, Tensor, Tensors, Workload
from workloads.common import jax_layers, torch_layers
from workloads.common.data import dense_layers, noise
from workloads.common.libraries import functional, jax, jnp, lax, torch


def make_inputs(rng: Generator, batch: int) -> Arrays:
    return {"x": noise(rng, batch, 3, 32, 32), "labels": rng.integers(10, size=batch)}


def make_weights(rng: Generator) -> Arrays:
    weights = dense_layers(rng, fc=(2048, 10))
    for layer, inputs, outputs in ("conv1", 3, 16), ("conv2", 16, 32):
        weights[f"{layer}.W"] = noise(rng, outputs, inputs, 3, 3, spread=(9 * inputs) ** -0.5)
        weights[f"{layer}.b"] = noise(rng, outputs, spread=0.1)
    return weights


def with_jax(weights: Tensors, x: Tensor, labels: Tensor) -> Tensor:
    x = jnp.moveaxis(x, 1, -1)  # Channels last is the faster layout on a CPU.
    layouts = ("NHWC", "OIHW", "NHWC")
    for layer in "conv1", "conv2":
        x = lax.conv_general_dilated(x, weights[f"{layer}.W"], (1, 1), "SAME", dimension_numbers=layouts)
        batch, height, width, channels = x.shape
        pooled = x.reshape(batch, height // 2, 2, width // 2, 2, channels).max((2, 4))
        x = jax.nn.relu(pooled + weights[f"{layer}.b"])
    return jax_layers.cross_entropy(
        jax_layers.dense(weights, "fc", jnp.moveaxis(x, -1, 1).reshape(len(x), -1)), labels
    )


def with_torch(weights: Tensors, x: Tensor, labels: Tensor) -> Tensor:
    x = x.to(memory_format=torch.channels_last)  # The faster layout on a CPU.
    for layer in "conv1", "conv2":
        x = functional.conv2d(x, weights[f"{layer}.W"], weights[f"{layer}.b"], padding=1)
        x = functional.max_pool2d(x, 2).relu()
    return functional.cross_entropy(torch_layers.dense(weights, "fc", x.flatten(1)), labels)


WORKLOAD = Workload(
    __file__,
    size=32,
    make_inputs=make_inputs,
    make_weights=make_weights,
    twins={"jax": with_jax, "torch": with_torch},
    optimizer="momentum",
    learning_rate=1e-3,
)
