"""Keywords in clips of speech, by a log-mel spectrogram and a ResNet. Both twins put the channels last."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Tensors, Workload
from workloads.common import jax_layers, torch_layers
from workloads.common.data import conv_layers, dense_layers, noise
from workloads.common.libraries import functional, jax, jnp, lax, torch

SAMPLES, WINDOW, HOP, FFT, MELS = 16_000, 400, 160, 512, 40
HANN = (0.5 - 0.5 * np.cos(2 * np.pi * np.arange(WINDOW) / WINDOW)).astype(np.float32)
BLOCKS = {"blocks.0": (16, 24), "blocks.1": (24, 32), "blocks.2": (32, 48)}


def make_inputs(rng: Generator, batch: int) -> Arrays:
    t = np.arange(SAMPLES) / SAMPLES  # A clip lasts one second.
    chirp = np.sin(2 * np.pi * rng.uniform(100, 2000, (batch, 1)) * t * (1 + t))
    voice = chirp * np.exp(-(((t - rng.random((batch, 1))) / 0.2) ** 2))
    edges = 700 * np.expm1(np.linspace(np.log1p(20 / 700), np.log1p(7600 / 700), MELS + 2))
    filters = [np.interp(np.fft.rfftfreq(FFT, 1 / SAMPLES), edges[i : i + 3], [0, 1, 0]) for i in range(MELS)]
    return {
        "audio": (0.3 * voice).astype(np.float32) + noise(rng, batch, SAMPLES, spread=0.05),
        "filters": np.stack(filters, 1).astype(np.float32),
    }


def make_weights(rng: Generator) -> Arrays:
    filters = {"stem": (16, MELS, 3)}
    for block, (inputs, outputs) in BLOCKS.items():
        filters[f"{block}.first"] = outputs, inputs, 9
        filters[f"{block}.second"] = outputs, outputs, 9
        filters[f"{block}.shortcut"] = outputs, inputs, 1
    return dense_layers(rng, head=(48, 12)) | conv_layers(rng, **filters)


def network(
    convolve: Callable[[str, Tensor, int], Tensor], relu: Callable[[Tensor], Tensor], h: Tensor
) -> Tensor:
    h = convolve("stem", h, 1)
    for block in BLOCKS:
        deep = convolve(f"{block}.second", relu(convolve(f"{block}.first", h, 2)), 1)
        h = relu(deep + relu(convolve(f"{block}.shortcut", h, 2)))
    return h


def with_jax(weights: Tensors, audio: Tensor, filters: Tensor) -> Tensor:
    def convolve(layer: str, x: Tensor, stride: int) -> Tensor:
        W, layouts = weights[f"{layer}.W"], ("NWC", "WIO", "NWC")
        x = lax.conv_general_dilated(x, W.T, (stride,), [(W.shape[2] // 2,) * 2], dimension_numbers=layouts)
        return x + weights[f"{layer}.b"]

    def frames(clip: Tensor) -> Tensor:
        """Gathered as whole slices."""
        starts = np.arange(0, SAMPLES - WINDOW + 1, HOP)
        return jax.vmap(lambda start: lax.dynamic_slice_in_dim(clip, start, WINDOW))(starts)

    emphasised = audio - 0.97 * jnp.pad(audio[:, :-1], [(0, 0), (1, 0)])
    z = jnp.fft.rfft(jax.vmap(frames)(emphasised) * HANN, FFT)
    mel = jnp.log((z.real**2 + z.imag**2) @ filters + 1e-6)
    mel = (mel - mel.mean(1, keepdims=True)) / (mel.std(1, keepdims=True) + 1e-5)
    return jax.nn.softmax(jax_layers.dense(weights, "head", network(convolve, jax.nn.relu, mel).mean(1)))


def with_torch(weights: Tensors, audio: Tensor, filters: Tensor) -> Tensor:
    def convolve(layer: str, x: Tensor, stride: int) -> Tensor:
        W = weights[f"{layer}.W"]
        return functional.conv2d(x, W[:, :, None], weights[f"{layer}.b"], (1, stride), (0, W.shape[2] // 2))

    emphasised, window = (functional.pad(x, (0, FFT - WINDOW)) for x in (audio, torch.as_tensor(HANN)))
    emphasised[:, 1:SAMPLES].sub_(audio[:, :-1], alpha=0.97)
    z = torch.view_as_real(torch.fft.rfft(emphasised.unfold(1, FFT, HOP) * window))
    mel = (z.square_().flatten(2) @ filters.repeat_interleave(2, 0)).add_(1e-6).log_()
    mel -= mel.mean(1, keepdim=True)
    mel /= mel.square().mean(1, keepdim=True).sqrt() + 1e-5
    h = network(convolve, torch.relu_, mel[:, None].permute(0, 3, 1, 2))
    return torch_layers.dense(weights, "head", h.mean((2, 3))).softmax(1)


WORKLOAD = Workload(
    __file__,
    size=32,
    make_inputs=make_inputs,
    make_weights=make_weights,
    twins={"jax": with_jax, "torch": with_torch},
)
