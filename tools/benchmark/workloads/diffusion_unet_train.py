"""One Adam step of a denoising diffusion model, a small U-Net. Both twins put the channels last."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Tensors, Workload
from workloads.common import jax_layers, torch_layers
from workloads.common.data import conv_layers, dense_layers, noise, norm_layer
from workloads.common.libraries import functional, jax, jnp, lax, torch

SIZE, WIDTH, TIME, GROUPS = 28, 16, 64, 4
ALPHA_BAR = np.cumprod(1 - np.linspace(1e-4, 0.02, 1000)).astype(np.float32)
FREQUENCIES = np.exp(-np.log(10000) * np.arange(TIME // 2) / (TIME // 2)).astype(np.float32)


def make_inputs(rng: Generator, batch: int) -> Arrays:
    return {
        "images": np.tanh(noise(rng, batch, 1, SIZE, SIZE)),
        "noise": noise(rng, batch, 1, SIZE, SIZE),
        "t": rng.integers(1000, size=batch),
    }


def make_weights(rng: Generator) -> Arrays:
    weights = dense_layers(rng, embed=(TIME, TIME))
    filters = {
        "stem": (WIDTH, 1, 3, 3),
        "down": (2 * WIDTH, WIDTH, 3, 3),
        "merge": (WIDTH, 3 * WIDTH, 1, 1),
        "head": (1, WIDTH, 3, 3),
    }
    for block, width in ("encoder", WIDTH), ("middle", 2 * WIDTH), ("decoder", WIDTH):
        weights |= dense_layers(rng, **{f"{block}.time": (TIME, width)})
        for i in 1, 2:
            weights |= norm_layer(rng, width, f"{block}.norm{i}.")
            filters[f"{block}.conv{i}"] = width, width, 3, 3
    return weights | conv_layers(rng, **filters)


def with_jax(weights: Tensors, images: Tensor, noise: Tensor, t: Tensor) -> Tensor:
    def convolve(layer: str, x: Tensor, stride: int = 1) -> Tensor:
        W, layouts = weights[f"{layer}.W"].transpose(2, 3, 1, 0), ("NHWC", "HWIO", "NHWC")
        x = lax.conv_general_dilated(x, W, (stride,) * 2, [(1, 1)] * 2, dimension_numbers=layouts)
        return x + weights[f"{layer}.b"]

    def group_mean(x: Tensor) -> Tensor:
        means = x.mean((1, 2)).reshape(len(x), GROUPS, -1).mean(2)
        return jnp.repeat(means, x.shape[3] // GROUPS, 1)[:, None, None]

    def activate(layer: str, x: Tensor) -> Tensor:
        """The norm sums by channel first, and takes one multiply-add for each element."""
        mean = group_mean(x)
        scale = weights[f"{layer}.scale"] * lax.rsqrt(group_mean(x * x) - mean * mean + 1e-5)
        return jax.nn.silu(x * scale + (weights[f"{layer}.bias"] - mean * scale))

    def block(name: str, x: Tensor) -> Tensor:
        h = convolve(f"{name}.conv1", activate(f"{name}.norm1", x))
        h += jax_layers.dense(weights, f"{name}.time", embedding)[:, None, None]
        return x + convolve(f"{name}.conv2", activate(f"{name}.norm2", h))

    kept, angles = jnp.asarray(ALPHA_BAR)[t][:, None, None, None], t[:, None] * FREQUENCIES
    images, noise = images.transpose(0, 2, 3, 1), noise.transpose(0, 2, 3, 1)
    waves = jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], 1)
    embedding = jax.nn.silu(jax_layers.dense(weights, "embed", waves))
    skip = block("encoder", convolve("stem", jnp.sqrt(kept) * images + jnp.sqrt(1 - kept) * noise))
    h = block("middle", convolve("down", skip, 2)).repeat(2, 1).repeat(2, 2)
    h = block(
        "decoder", jnp.concatenate([h, skip], 3) @ weights["merge.W"][:, :, 0, 0].T + weights["merge.b"]
    )
    return ((convolve("head", jax.nn.silu(h)) - noise) ** 2).mean()


def with_torch(weights: Tensors, images: Tensor, noise: Tensor, t: Tensor) -> Tensor:
    def convolve(layer: str, x: Tensor, stride: int = 1, padding: int = 1) -> Tensor:
        return functional.conv2d(x, weights[f"{layer}.W"], weights[f"{layer}.b"], stride, padding)

    def activate(layer: str, x: Tensor) -> Tensor:
        scale, bias = weights[f"{layer}.scale"], weights[f"{layer}.bias"]
        return functional.silu(functional.group_norm(x, GROUPS, scale, bias))

    def block(name: str, x: Tensor) -> Tensor:
        h = convolve(f"{name}.conv1", activate(f"{name}.norm1", x))
        h = h + torch_layers.dense(weights, f"{name}.time", embedding)[:, :, None, None]
        return x + convolve(f"{name}.conv2", activate(f"{name}.norm2", h))

    kept = torch.as_tensor(ALPHA_BAR)[t][:, None, None, None]
    angles = t[:, None] * torch.as_tensor(FREQUENCIES)
    waves = torch.cat([angles.sin(), angles.cos()], 1)
    embedding = functional.silu(torch_layers.dense(weights, "embed", waves))
    h = convolve("stem", kept.sqrt() * images + (1 - kept).sqrt() * noise)
    skip = block("encoder", h.contiguous(memory_format=torch.channels_last))
    h = functional.interpolate(block("middle", convolve("down", skip, 2)), scale_factor=2)
    h = block("decoder", convolve("merge", torch.cat([h, skip], 1), padding=0))
    return functional.mse_loss(convolve("head", functional.silu(h)), noise)


WORKLOAD = Workload(
    __file__,
    size=8,
    make_inputs=make_inputs,
    make_weights=make_weights,
    twins={"jax": with_jax, "torch": with_torch},
    optimizer="adam",
    learning_rate=2e-4,
)
