"""The spectral loss of audio synthesis, at three resolutions, and its gradient."""

from collections.abc import Callable
from functools import partial
from types import ModuleType

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.data import noise
from workloads.common.libraries import jnp, torch

SAMPLES = 16_000


def make_inputs(rng: Generator, batch: int) -> Arrays:
    return {
        "sound": noise(rng, batch, SAMPLES, spread=0.1),
        "target": noise(rng, batch, SAMPLES, spread=0.15),
    }


def jax_power(x: Tensor, size: int) -> Tensor:
    """Makes the frames from four shifted views, with no gather."""
    hop = size // 4
    count = SAMPLES // hop
    blocks = x[:, : count * hop].reshape(len(x), count, hop)
    frames = jnp.concatenate([blocks[:, k : count - 3 + k] for k in range(4)], 2)
    z = jnp.fft.rfft(frames * np.hanning(size + 1)[:-1].astype(np.float32))
    return z.real**2 + z.imag**2


def torch_power(x: Tensor, size: int) -> Tensor:
    z = torch.stft(x, size, size // 4, window=torch.hann_window(size), center=False, return_complex=True)
    return (z * z.conj()).real


def loss(xp: ModuleType, power: Callable[[Tensor, int], Tensor], sound: Tensor, target: Tensor) -> Tensor:
    pairs = ((power(sound, size) + 0.01, power(target, size) + 0.01) for size in (256, 512, 1024))
    return sum(((xp.sqrt(got) - xp.sqrt(want)) ** 2 + xp.log(got / want) ** 2).mean() for got, want in pairs)


WORKLOAD = Workload(
    __file__,
    size=8,
    make_inputs=make_inputs,
    twins={"jax": partial(loss, jnp, jax_power), "torch": partial(loss, torch, torch_power)},
    gradients=("sound",),
)
