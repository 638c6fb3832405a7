"""Layers in JAX. torch_layers.py has the same ones."""

from workloads import Tensor, Tensors
from workloads.common.libraries import jax, jnp, lax


def dense(weights: Tensors, layer: str, x: Tensor) -> Tensor:
    return x @ weights[f"{layer}.W"] + weights[f"{layer}.b"]


def layer_norm(x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    centred = x - x.mean(1, keepdims=True)
    return centred * lax.rsqrt((centred**2).mean(1, keepdims=True) + 1e-5) * scale + bias


def gelu(x: Tensor) -> Tensor:
    return 0.5 * x * (1 + lax.erf(x * 0.5**0.5))


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], axis=1).mean()
