"""Layers in PyTorch, on its fused kernels. jax_layers.py has the same ones."""

from workloads import Tensor, Tensors
from workloads.common.libraries import functional, torch


def dense(weights: Tensors, layer: str, x: Tensor) -> Tensor:
    return torch.addmm(weights[f"{layer}.b"], x, weights[f"{layer}.W"])


def layer_norm(x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return functional.layer_norm(x, scale.shape, scale, bias)


def gelu(x: Tensor) -> Tensor:
    return functional.gelu(x)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits, labels)
