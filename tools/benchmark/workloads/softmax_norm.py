"""A layer norm and a softmax of each row."""

from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common import jax_layers
from workloads.common.data import noise, norm_layer
from workloads.common.libraries import functional, jax, torch


def make_inputs(rng: Generator, rows: int) -> Arrays:
    return {"x": noise(rng, rows, 1024), **norm_layer(rng, 1024)}


def with_jax(x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return jax.nn.softmax(jax_layers.layer_norm(x, scale, bias))


def with_torch(x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return torch.softmax(functional.layer_norm(x, scale.shape, scale, bias), dim=1)


WORKLOAD = Workload(
    __file__, size=4096, make_inputs=make_inputs, twins={"jax": with_jax, "torch-compile": with_torch}
)
