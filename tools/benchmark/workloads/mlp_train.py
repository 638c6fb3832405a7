"""One Adam step of a classifier with three dense layers."""

from numpy.random import Generator

from workloads import Arrays, Tensor, Tensors, Workload
from workloads.common import jax_layers, torch_layers
from workloads.common.data import dense_layers, noise
from workloads.common.libraries import functional, jax


def make_inputs(rng: Generator, batch: int) -> Arrays:
    return {"x": noise(rng, batch, 784), "labels": rng.integers(10, size=batch)}


def make_weights(rng: Generator) -> Arrays:
    return dense_layers(rng, fc1=(784, 512), fc2=(512, 512), fc3=(512, 10))


def with_jax(weights: Tensors, x: Tensor, labels: Tensor) -> Tensor:
    for layer in "fc1", "fc2":
        x = jax.nn.relu(jax_layers.dense(weights, layer, x))
    return jax_layers.cross_entropy(jax_layers.dense(weights, "fc3", x), labels)


def with_torch(weights: Tensors, x: Tensor, labels: Tensor) -> Tensor:
    for layer in "fc1", "fc2":
        x = torch_layers.dense(weights, layer, x).relu()
    return functional.cross_entropy(torch_layers.dense(weights, "fc3", x), labels)


WORKLOAD = Workload(
    __file__,
    size=128,
    make_inputs=make_inputs,
    make_weights=make_weights,
    twins={"jax": with_jax, "torch": with_torch},
    optimizer="adam",
    learning_rate=1e-4,
)
