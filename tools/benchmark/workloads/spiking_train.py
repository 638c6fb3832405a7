"""One Adam step of a recurrent network of spiking neurons, by surrogate gradients."""

import math

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Tensors, Workload
from workloads.common import jax_layers
from workloads.common.data import noise
from workloads.common.libraries import jax, jnp, lax

STEPS, INPUTS, HIDDEN, CLASSES = 100, 200, 128, 20
SYNAPSE, MEMBRANE = math.exp(-1 / 5), math.exp(-1 / 10)


def make_inputs(rng: Generator, batch: int) -> Arrays:
    return {
        "events": (rng.random((STEPS, batch, INPUTS)) < 0.05).astype(np.float32),
        "labels": rng.integers(CLASSES, size=batch),
    }


def make_weights(rng: Generator) -> Arrays:
    return {
        "w_in": noise(rng, INPUTS, HIDDEN, spread=0.2),
        "w_rec": noise(rng, HIDDEN, HIDDEN, spread=0.09),
        "w_out": noise(rng, HIDDEN, CLASSES, spread=0.09),
    }


def forward(drive: Tensor, W: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
    def step(state: Pair, x: Tensor) -> tuple[Pair, Tensor]:
        current, voltage = state
        fired = jnp.float32(voltage > 1)
        charged = MEMBRANE * voltage + (1 - MEMBRANE) * current
        return (SYNAPSE * current + x + fired @ W, charged * (1 - fired)), voltage

    _, voltages = lax.scan(step, (jnp.zeros_like(drive[0]),) * 2, drive)
    spikes = jnp.float32(voltages > 1)
    return spikes, (voltages, spikes, W.T)


def backward(saved: tuple[Tensor, ...], d_spikes: Tensor) -> Pair:
    voltages, spikes, transposed = saved

    def step(state: Pair, job: Pair) -> tuple[Pair, Tensor]:
        (d_current, d_voltage), (v, d_fired) = state, job
        kept = jnp.where(v > 1, 0, d_voltage)
        surrogate = (d_fired + d_current @ transposed) / (1 + 10 * abs(v - 1)) ** 2
        return (SYNAPSE * d_current + (1 - MEMBRANE) * kept, MEMBRANE * kept + surrogate), d_current

    _, d_drive = lax.scan(step, (jnp.zeros_like(spikes[0]),) * 2, (voltages, d_spikes), reverse=True)
    return d_drive, spikes.reshape(-1, HIDDEN).T @ d_drive.reshape(-1, HIDDEN)


def with_jax(weights: Tensors, events: Tensor, labels: Tensor) -> Tensor:
    """Only the recurrent product stays in the loops. Its weights' gradient is one product afterwards."""
    network = jax.custom_vjp(lambda drive, W: forward(drive, W)[0])
    network.defvjp(forward, backward)
    spikes, steps = network(events @ weights["w_in"], weights["w_rec"]), np.arange(STEPS)
    leak = np.tril(MEMBRANE ** (steps[:, None] - steps)).astype(np.float32)
    logits = jnp.tensordot(leak, spikes @ weights["w_out"], 1).max(0)
    return jax_layers.cross_entropy(logits, labels) + 1e-3 * (spikes.sum(0) ** 2).mean()


WORKLOAD = Workload(
    __file__,
    size=32,
    make_inputs=make_inputs,
    make_weights=make_weights,
    twins={"jax": with_jax},
    optimizer="adam",
    learning_rate=2e-4,
)
