"""One transformer block, forward."""

from numpy.random import Generator

from workloads import Arrays, Tensor, Tensors, Workload
from workloads.common import jax_layers, torch_layers
from workloads.common.data import noise, norm_layer, transformer_layers
from workloads.common.libraries import functional, jax


def make_inputs(rng: Generator, length: int) -> Arrays:
    return {"x": noise(rng, length, 256)}


def make_weights(rng: Generator) -> Arrays:
    return transformer_layers(rng, 256) | norm_layer(rng, 256, "norm1.") | norm_layer(rng, 256, "norm2.")


def with_jax(weights: Tensors, x: Tensor) -> Tensor:
    normed = jax_layers.layer_norm(x, weights["norm1.scale"], weights["norm1.bias"])
    q, k, v = jax_layers.dense(weights, "qkv", normed).reshape(len(x), 3, 4, -1).transpose(1, 2, 0, 3)
    mixed = jax.nn.softmax(q @ k.mT * q.shape[-1] ** -0.5) @ v
    x += jax_layers.dense(weights, "proj", mixed.swapaxes(0, 1).reshape(x.shape))
    normed = jax_layers.layer_norm(x, weights["norm2.scale"], weights["norm2.bias"])
    wide = jax_layers.dense(weights, "up", normed)
    return x + jax_layers.dense(weights, "down", jax_layers.gelu(wide))


def with_torch(weights: Tensors, x: Tensor) -> Tensor:
    normed = functional.layer_norm(x, x.shape[1:], weights["norm1.scale"], weights["norm1.bias"])
    q, k, v = torch_layers.dense(weights, "qkv", normed).view(1, len(x), 3, 4, -1).permute(2, 0, 3, 1, 4)
    mixed = functional.scaled_dot_product_attention(q, k, v)
    x = x + torch_layers.dense(weights, "proj", mixed.transpose(1, 2).reshape(x.shape))
    normed = functional.layer_norm(x, x.shape[1:], weights["norm2.scale"], weights["norm2.bias"])
    return x + torch_layers.dense(weights, "down", functional.gelu(torch_layers.dense(weights, "up", normed)))


WORKLOAD = Workload(
    __file__,
    size=256,
    make_inputs=make_inputs,
    make_weights=make_weights,
    twins={"jax": with_jax, "torch-compile": with_torch},
)
