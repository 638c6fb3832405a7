"""One momentum step of two depthwise-separable blocks. Both twins work channels last, the faster layout."""

from numpy.random import Generator

from workloads import Arrays, Tensor, Tensors, Workload
from workloads.common import jax_layers, torch_layers
from workloads.common.data import dense_layers, noise
from workloads.common.libraries import functional, jax, jnp, torch

STRIDES = {"first": 1, "second": 2}


def make_inputs(rng: Generator, batch: int) -> Arrays:
    return {"x": noise(rng, batch, 32, 32, 32), "labels": rng.integers(10, size=batch)}


def make_weights(rng: Generator) -> Arrays:
    weights = dense_layers(rng, fc=(128, 10))
    for block, inputs, outputs in ("first", 32, 64), ("second", 64, 128):
        weights[f"{block}.depthwise"] = noise(rng, inputs, 1, 3, 3, spread=0.4)
        weights[f"{block}.pointwise.b"] = noise(rng, outputs, spread=0.1)
        weights[f"{block}.pointwise.W"] = noise(rng, outputs, inputs, 1, 1, spread=inputs**-0.5)
    return weights


def jax_depthwise(x: Tensor, taps: Tensor, stride: int) -> Tensor:
    """Adds nine shifted copies, which is faster than JAX's grouped convolution."""
    _, height, width, _ = x.shape
    padded = jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    return sum(
        padded[:, i : i + height : stride, j : j + width : stride] * taps[:, 0, i, j]
        for i in range(3)
        for j in range(3)
    )


def with_jax(weights: Tensors, x: Tensor, labels: Tensor) -> Tensor:
    x = jnp.moveaxis(x, 1, -1)
    for block, stride in STRIDES.items():
        x = jax.nn.relu(jax_depthwise(x, weights[f"{block}.depthwise"], stride))
        x = jax.nn.relu(x @ weights[f"{block}.pointwise.W"][:, :, 0, 0].T + weights[f"{block}.pointwise.b"])
    return jax_layers.cross_entropy(jax_layers.dense(weights, "fc", x.mean((1, 2))), labels)


def with_torch(weights: Tensors, x: Tensor, labels: Tensor) -> Tensor:
    x = x.contiguous(memory_format=torch.channels_last)
    for block, stride in STRIDES.items():
        taps = weights[f"{block}.depthwise"]
        x = functional.conv2d(x, taps, stride=stride, padding=1, groups=len(taps)).relu_()
        x = functional.conv2d(x, weights[f"{block}.pointwise.W"], weights[f"{block}.pointwise.b"]).relu_()
    return functional.cross_entropy(torch_layers.dense(weights, "fc", x.mean((2, 3))), labels)


WORKLOAD = Workload(
    __file__,
    size=16,
    make_inputs=make_inputs,
    make_weights=make_weights,
    twins={"jax": with_jax, "torch": with_torch},
    optimizer="momentum",
    learning_rate=1e-2,
)
