"""One Adam step of BPNet, whose dilated convolutions read DNA. Both twins put the channels last."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Tensors, Workload
from workloads.common import jax_layers, torch_layers
from workloads.common.data import dense_layers, noise
from workloads.common.libraries import functional, jax, jnp, lax

LENGTH, WIDTH, DEPTH = 1000, 32, 6


def make_inputs(rng: Generator, batch: int) -> Arrays:
    summits = LENGTH * rng.uniform(0.4, 0.6, (batch, 2, 1))
    peak = 0.03 + np.exp(-0.5 * ((np.arange(LENGTH) - summits) / 30) ** 2)
    return {"bases": rng.integers(4, size=(batch, LENGTH)), "reads": rng.poisson(peak).astype(np.float32)}


def make_weights(rng: Generator) -> Arrays:
    weights: Arrays = {
        "motifs.W": noise(rng, WIDTH, 4, 21, spread=0.2),
        "motifs.b": noise(rng, WIDTH, spread=0.1),
        "profile": noise(rng, 2, WIDTH, 25, spread=0.02),
    }
    for i in range(DEPTH):
        weights[f"body.{i}.W"] = noise(rng, WIDTH, WIDTH, 3, spread=0.05)
        weights[f"body.{i}.b"] = noise(rng, WIDTH, spread=0.1)
    return weights | dense_layers(rng, total=(WIDTH, 2))


def with_jax(weights: Tensors, bases: Tensor, reads: Tensor) -> Tensor:
    def convolve(h: Tensor, W: Tensor, rate: int = 1) -> Tensor:
        layouts = ("NWC", "WIO", "NWC")
        return lax.conv_general_dilated(h, W.T, (1,), "SAME", rhs_dilation=(rate,), dimension_numbers=layouts)

    h = jax.nn.relu(convolve(jax.nn.one_hot(bases, 4), weights["motifs.W"]) + weights["motifs.b"])
    for i in range(DEPTH):
        h += jax.nn.relu(convolve(h, weights[f"body.{i}.W"], 2 << i) + weights[f"body.{i}.b"])
    shape_loss = -(reads * jax.nn.log_softmax(convolve(h, weights["profile"]).mT)).sum() / len(h)
    total = jax_layers.dense(weights, "total", h.mean(1))
    return shape_loss + 10 * ((total - jnp.log1p(reads.sum(2))) ** 2).mean()


def with_torch(weights: Tensors, bases: Tensor, reads: Tensor) -> Tensor:
    def convolve(h: Tensor, W: Tensor, b: Tensor = None, rate: int = 1) -> Tensor:
        return functional.conv2d(h, W[:, :, None], b, padding=(0, W.shape[2] // 2 * rate), dilation=(1, rate))

    h = functional.one_hot(bases, 4).float()[:, None].permute(0, 3, 1, 2)
    h = convolve(h, weights["motifs.W"], weights["motifs.b"]).relu_()
    for i in range(DEPTH):
        h = h + convolve(h, weights[f"body.{i}.W"], weights[f"body.{i}.b"], 2 << i).relu_()
    shape_loss = -(reads * convolve(h, weights["profile"])[:, :, 0].log_softmax(2)).sum() / len(h)
    total = torch_layers.dense(weights, "total", h.mean((2, 3)))
    return shape_loss + 10 * ((total - reads.sum(2).log1p()) ** 2).mean()


WORKLOAD = Workload(
    __file__,
    size=8,
    make_inputs=make_inputs,
    make_weights=make_weights,
    twins={"jax": with_jax, "torch": with_torch},
    optimizer="adam",
    learning_rate=1e-4,
)
