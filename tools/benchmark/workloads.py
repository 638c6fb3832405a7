"""The workloads and their seeded data. Each is the twin of models/NAME.kiln, and uses its names."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Arrays = dict[str, NDArray[np.generic]]

PEERS = {"jax": "JAX", "torch": "PyTorch"}


@dataclass(frozen=True)
class Workload:
    name: str
    size: int  # Of the leading dim: elements, rows or steps.
    make_inputs: Callable[[Generator, int], Arrays]
    make_weights: Callable[[Generator], Arrays] = lambda _: {}
    gradients: tuple[str, ...] = ()  # The arguments that the cost is differentiated by.
    optimizer: Literal["adam", "momentum"] | None = None
    learning_rate: float = 0
    peers: tuple[str, ...] = tuple(PEERS)

    @property
    def model(self) -> Path:
        return Path(__file__).parent / "models" / f"{self.name}.kiln"

    @property
    def result_names(self) -> list[str]:
        if self.gradients or self.optimizer:
            return ["cost", *(f"d_{name}" for name in self.gradients)]
        return ["out"]

    def save_data(self, folder: Path, scale: float) -> None:
        rng = np.random.default_rng(0)
        np.savez(folder / "inputs.npz", **self.make_inputs(rng, max(2, round(scale * self.size))))
        np.savez(folder / "weights.npz", **self.make_weights(rng))


def load_arrays(path: Path) -> Arrays:
    with np.load(path) as archive:
        return dict(archive)


def noise(rng: Generator, *shape: int, spread: float = 1) -> NDArray[np.float32]:
    return rng.normal(0, spread, shape).astype(np.float32)


def matrix(rng: Generator, rows: int, columns: int) -> NDArray[np.float32]:
    """Weights whose product with a vector keeps its magnitude."""
    return noise(rng, rows, columns, spread=rows**-0.5)


def dense_layers(rng: Generator, **shapes: tuple[int, int]) -> Arrays:
    weights: Arrays = {}
    for layer, (inputs, outputs) in shapes.items():
        weights[f"{layer}.W"] = matrix(rng, inputs, outputs)
        weights[f"{layer}.b"] = noise(rng, outputs, spread=0.1)
    return weights


def norm_layer(rng: Generator, width: int, prefix: str = "") -> Arrays:
    scale, bias = noise(rng, 2, width, spread=0.1)
    return {f"{prefix}scale": 1 + scale, f"{prefix}bias": bias}


def conv_weights(rng: Generator) -> Arrays:
    weights = dense_layers(rng, fc=(2048, 10))
    for layer, inputs, outputs in ("conv1", 3, 16), ("conv2", 16, 32):
        weights[f"{layer}.W"] = noise(rng, outputs, inputs, 3, 3, spread=(9 * inputs) ** -0.5)
        weights[f"{layer}.b"] = noise(rng, outputs, spread=0.1)
    return weights


def attention_weights(rng: Generator) -> Arrays:
    dense = dense_layers(rng, qkv=(256, 768), proj=(256, 256), up=(256, 1024), down=(1024, 256))
    return dense | norm_layer(rng, 256, "norm1.") | norm_layer(rng, 256, "norm2.")


def lstm_inputs(rng: Generator, steps: int) -> Arrays:
    return {
        "xs": noise(rng, steps, 32, 64),
        "target": noise(rng, steps, 32, 128, spread=0.5),
        "Wx": matrix(rng, 64, 512),
        "Wh": matrix(rng, 128, 512),
        "b": noise(rng, 512, spread=0.1),
    }


def rnn_inputs(rng: Generator, steps: int) -> Arrays:
    return {
        "xs": noise(rng, steps, 16, 8),
        "ys": noise(rng, steps, 16),
        "Wx": matrix(rng, 8, 128),
        "Wh": 0.9 * matrix(rng, 128, 128),  # Contracting, so that rounding errors die out.
        "w": matrix(rng, 128, 1).ravel(),
    }


def kalman_inputs(rng: Generator, steps: int) -> Arrays:
    rotation, _ = np.linalg.qr(rng.normal(size=(6, 6)))
    return {
        "ys": rng.normal(size=(steps, 3)),
        "A": 0.9 * rotation,
        "C": rng.normal(size=(3, 6)),
        "q": rng.uniform(0.1, 0.3, 6),
        "r": rng.uniform(0.5, 1, 3),
    }


def ode_inputs(rng: Generator, steps: int) -> Arrays:
    return {
        "observed": rng.uniform(0.5, 5, (steps, 2)),
        "rates": np.array([1.5, 1, 1, 3]),
        "start": np.ones(2),
    }


def garch_inputs(rng: Generator, steps: int) -> Arrays:
    return {"returns": rng.standard_t(8, steps), "theta": np.array([0.02, 0.1, 0.1, 0.8])}


def hmm_inputs(rng: Generator, steps: int) -> Arrays:
    return {
        "ys": rng.normal(0, 2, steps),
        "logits": rng.normal(size=(16, 16)),
        "means": np.linspace(-4, 4, 16),
    }


def psi2_inputs(rng: Generator, points: int) -> Arrays:
    return {
        "means": rng.normal(size=(points, 4)),
        "variances": rng.uniform(0.05, 0.5, (points, 4)),
        "Z": rng.normal(size=(150, 4)),
        "lengths": rng.uniform(0.8, 1.5, 4),
    }


def logreg_inputs(rng: Generator, rows: int) -> Arrays:
    return {
        "X": rng.normal(size=(rows, 20)),
        "y": rng.choice([0.0, 1.0], rows),
        "group": rng.integers(50, size=rows),
        "beta": rng.normal(0, 0.3, 20),
        "z": rng.normal(size=50),
        "log_tau": np.array(-0.5),
    }


# PyTorch dispatches each operation of each step from Python, so on these it is hundreds of times slower.
SCALAR_LOOP_PEERS = ("jax",)

WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("elementwise", 4 << 20, lambda rng, n: {"x": noise(rng, n), "y": noise(rng, n)}),
        Workload("softmax_norm", 4096, lambda rng, n: {"x": noise(rng, n, 1024), **norm_layer(rng, 1024)}),
        Workload("matmul", 1024, lambda rng, n: {"a": noise(rng, n, n), "b": noise(rng, n, n)}),
        Workload(
            "mlp_train",
            128,
            lambda rng, n: {"x": noise(rng, n, 784), "labels": rng.integers(10, size=n)},
            lambda rng: dense_layers(rng, fc1=(784, 512), fc2=(512, 512), fc3=(512, 10)),
            optimizer="adam",
            learning_rate=1e-4,
        ),
        Workload(
            "conv_train",
            32,
            lambda rng, n: {"x": noise(rng, n, 3, 32, 32), "labels": rng.integers(10, size=n)},
            conv_weights,
            optimizer="momentum",
            learning_rate=1e-3,
        ),
        Workload("attention", 256, lambda rng, n: {"x": noise(rng, n, 256)}, attention_weights),
        Workload("logreg_grad", 10_000, logreg_inputs, gradients=("beta", "z", "log_tau")),
        Workload("lstm_grad", 200, lstm_inputs, gradients=("Wx", "Wh", "b")),
        Workload("long_rnn", 20_000, rnn_inputs, gradients=("Wx", "Wh", "w")),
        Workload("psi2_grad", 2000, psi2_inputs, gradients=("Z", "lengths")),
        Workload("hmm_grad", 5000, hmm_inputs, gradients=("logits", "means")),
        Workload("kalman_grad", 5000, kalman_inputs, gradients=("A", "C", "q", "r"), peers=SCALAR_LOOP_PEERS),
        Workload("ode_grad", 20_000, ode_inputs, gradients=("rates", "start"), peers=SCALAR_LOOP_PEERS),
        Workload("garch_grad", 100_000, garch_inputs, gradients=("theta",), peers=SCALAR_LOOP_PEERS),
    )
}
