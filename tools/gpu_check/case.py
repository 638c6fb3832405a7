"""A case, before it is built and packed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from workloads import Arrays

MODELS = Path(__file__).with_name("models")

Request = tuple[str, Mapping[str, Any]]  # An entry, with its arguments and dims.
Sizes = list[tuple[int, ...]]  # The dims of several calls.


@dataclass(frozen=True)
class Case:
    name: str
    source: Path | bytes  # A file, or an ONNX model.
    calls: list[Request]  # Made in order on one instance.
    trials: Sequence[str] = ("answers",)  # Functions of trials.py and kiln_trials.py.
    weights: Arrays = field(default_factory=dict)
    build_options: Sequence[str] = ()
    gpu_options: Sequence[str] = ()  # Those that the CPU's build does without.
    tolerance: float = 0  # If it is to be wider than the dtypes' own.
    zeros: list[tuple[int, str]] = field(default_factory=list)  # The calls and results whose answer is 0.
    has_failures: bool = False  # Whether some of its calls are meant to fail.
    is_usual: bool = True  # Others are packed only by name.


def scaled(size: int, scale: float, least: int = 2) -> int:
    return max(min(least, size), round(scale * size))


def calls_at(scale: float, dims: str, **sizes: Sizes) -> list[Request]:
    """Calls of each entry, at each of its tuples of sizes. `dims` has a letter for each."""
    return [
        (entry, {dim: scaled(size, scale, least=4) for dim, size in zip(dims, row, strict=False)})
        for entry, rows in sizes.items()
        for row in rows
    ]
