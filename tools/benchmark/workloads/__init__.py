"""What a workload is. Each module here defines one as WORKLOAD, with the names of models/NAME.kiln."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Arrays = dict[str, NDArray[np.generic]]
Tensor: TypeAlias = Any  # Of either peer.
Tensors = dict[str, Tensor]
Pair = tuple[Tensor, Tensor]

# The model's mathematics in a peer. It takes the inputs by name, after `weights` if there are any.
Twin = Callable[..., Tensor]

# A peer, and how it runs a twin. jax_peer.py and torch_peer.py say what the suffixes do.
Variant = Literal["jax", "jax-fused", "torch", "torch-compile"]

PEERS = {"jax": "JAX", "torch": "PyTorch"}
WORKLOAD_NAMES = sorted(path.stem for path in Path(__file__).parent.glob("[!_]*.py"))


def peer_of(variant: str) -> str:
    return variant.partition("-")[0]


@dataclass(frozen=True)
class Workload:
    file: str  # Of the module that defines it.
    size: int  # The number of elements, rows or steps that `make_inputs` gets at full scale.
    make_inputs: Callable[[Generator, int], Arrays]
    twins: Mapping[Variant, Twin]  # All are timed, and a peer's fastest counts.
    make_weights: Callable[[Generator], Arrays] = lambda _: {}
    gradients: tuple[str, ...] = ()  # The arguments that the cost is differentiated by.
    optimizer: Literal["adam", "momentum"] | None = None
    learning_rate: float = 0

    @property
    def name(self) -> str:
        return Path(self.file).stem

    @property
    def model(self) -> Path:
        return Path(self.file).parents[1] / "models" / f"{self.name}.kiln"

    @property
    def result_names(self) -> list[str]:
        if self.gradients or self.optimizer:
            return ["cost", *(f"d_{name}" for name in self.gradients)]
        return ["out"]

    def variants(self, peer: str) -> list[Variant]:
        return [variant for variant in self.twins if peer_of(variant) == peer]

    def save_data(self, folder: Path, scale: float) -> None:
        rng = np.random.default_rng(0)
        np.savez(folder / "inputs.npz", **self.make_inputs(rng, max(2, round(scale * self.size))))
        np.savez(folder / "weights.npz", **self.make_weights(rng))


def load_workload(name: str) -> Workload:
    """Import a peer's library first, if its twins are to be called: see common/libraries.py."""
    workload: Workload = import_module(f"{__name__}.{name}").WORKLOAD
    return workload


def load_arrays(path: Path) -> Arrays:
    with np.load(path) as archive:
        return dict(archive)
