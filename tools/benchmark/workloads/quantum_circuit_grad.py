"""The energy of a variational quantum circuit, simulated on a state vector, and its gradient."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jnp, lax

QUBITS = 14


def make_inputs(rng: Generator, layers: int) -> Arrays:
    return {
        "mixers": rng.uniform(0.2, 0.6, (layers, QUBITS)).astype(np.float32),
        "phases": rng.uniform(0.05, 0.25, (layers, QUBITS)).astype(np.float32),
        "couplings": rng.uniform(0.5, 1.5, QUBITS).astype(np.float32),
    }


def fused_rotations(angles: Tensor) -> Tensor:
    """For each layer, one real matrix that rotates a group of qubits."""
    cos, sin, count = jnp.cos(angles / 2), jnp.sin(angles / 2), angles.shape[1]
    gates = cos[..., None, None] * np.eye(2) + sin[..., None, None] * (1 - np.eye(2))
    sizes = gates[:, 0]
    for k in range(1, count):
        sizes = (sizes[:, :, None, :, None] * gates[:, k, None, :, None, :]).reshape(-1, 2 << k, 2 << k)
    unit = (-1j) ** np.bitwise_count(np.arange(2**count)[:, None] ^ np.arange(2**count))
    re, im = sizes * unit.real, sizes * unit.imag
    return jnp.block([[re, -im], [im, re]])


def with_jax(mixers: Tensor, phases: Tensor, couplings: Tensor) -> Tensor:
    """Fuses gates as simulators do, so that each group of qubits takes one product."""

    def step(state: Tensor, layer: tuple[Tensor, ...]) -> tuple[Tensor, None]:
        cos, sin, gates = layer
        state = jnp.stack([state[0] * cos + state[1] * sin, state[1] * cos - state[0] * sin])
        for gate in gates:  # Each acts on the leading qubits, and moves them to the end.
            rotated = gate @ state.reshape(len(gate), -1)
            state = rotated.reshape(2, len(gate) // 2, -1).swapaxes(1, 2).reshape(2, -1)
        return state, None

    spins = 1 - 2 * (np.arange(2**QUBITS) >> np.arange(QUBITS)[::-1, None] & 1)
    bonds = (spins * np.roll(spins, -1, 0)).astype(np.float32)
    turns, start = phases @ bonds, jnp.zeros((2, 2**QUBITS)).at[0].set(2 ** (-QUBITS / 2))
    gates = [fused_rotations(mixers[:, first:end]) for first, end in pairwise((0, 4, 8, 11, QUBITS))]
    state, _ = lax.scan(step, start, (jnp.cos(turns), jnp.sin(turns), gates))
    return (state[0] ** 2 + state[1] ** 2) @ (couplings @ bonds)


WORKLOAD = Workload(
    __file__,
    size=12,
    make_inputs=make_inputs,
    twins={"jax": with_jax, "jax-fused": with_jax},
    gradients=("mixers", "phases"),
)
