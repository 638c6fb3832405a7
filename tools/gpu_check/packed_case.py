"""A case as it is packed: a folder with a library, its calls, and what they gave on a CPU.

A large tensor is packed as PERIOD elements. An input repeats them, and a result is sampled, beside its norm.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from built_model import BuiltModel, ModelError
from measurement import TOLERANCES
from workloads import Arrays, load_arrays

LIBRARY = "library.so.xz"
PERIOD = 65521  # A prime, so that no mistaken stride lands on an equal element.

Shapes = dict[str, list[int]]


class Mismatch(Exception):
    """A library does not give the CPU's answers."""


@dataclass
class Step:
    entry: str
    shapes: Shapes
    failure: str | None = None  # The status and the place.


@dataclass
class PackedCase:
    name: str
    target: str
    is_timed: bool
    weight_shapes: Shapes = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    arrays: Arrays = field(default_factory=dict)  # By "GROUP:NAME".

    @staticmethod
    def load(folder: Path) -> "PackedCase":
        fields = json.loads((folder / "case.json").read_text())
        fields["steps"] = [Step(**step) for step in fields["steps"]]
        return PackedCase(**fields, arrays=load_arrays(folder / "arrays.npz"))

    def save(self, folder: Path) -> None:
        fields = asdict(self)
        np.savez_compressed(folder / "arrays.npz", **fields.pop("arrays"))
        (folder / "case.json").write_text(json.dumps(fields, indent=1))

    def set_weights(self, weights: Arrays) -> None:
        self.weight_shapes = self._store("weights", weights)

    def add_step(self, entry: str, values: Mapping[str, Any]) -> None:
        self.steps.append(Step(entry, self._store(f"inputs{len(self.steps)}", values)))

    def weights(self) -> Arrays:
        return self._expand("weights", self.weight_shapes)

    def inputs(self, step: int) -> Arrays:
        return self._expand(f"inputs{step}", self.steps[step].shapes)

    def record(self, model: BuiltModel) -> None:
        for index, results, failure in self._run(model):
            self.steps[index].failure = place_of(failure)
            self.arrays |= {f"answers{index}:{name}": part for name, part in digest(results).items()}

    def expect_zeros(self, step: int, name: str) -> None:
        """Where the true answer is 0, the CPU's is rounding error, which a GPU need not repeat."""
        self.arrays[f"answers{step}:{name}"][:] = 0

    def verify(self, model: BuiltModel) -> float:
        """Gives the largest relative error, or raises Mismatch."""
        errors = [0.0]
        for index, results, failure in self._run(model):
            step = self.steps[index]
            try:
                if place_of(failure) != step.failure:
                    raise Mismatch(f"{failure or 'it succeeded'}; on the CPU: {step.failure or 'success'}")
                errors.append(self.compare(index, results))
            except Mismatch as mismatch:
                raise Mismatch(f"call {index + 1}, of `{step.entry}`: {mismatch}") from None
        return max(errors)

    def compare(self, step: int, results: Arrays) -> float:
        parts = digest(results).items()
        return max(
            (error_of(name, part, self.arrays[f"answers{step}:{name}"]) for name, part in parts), default=0
        )

    def prepare(self, model: BuiltModel, step: int) -> Callable[[], Arrays]:
        return model.prepare(self.steps[step].entry, self.inputs(step))

    def _run(self, model: BuiltModel) -> Iterator[tuple[int, Arrays, ModelError | None]]:
        model.write_state(self.weights())
        for index in range(len(self.steps)):
            try:
                yield index, self.prepare(model, index)(), None
            except ModelError as error:
                yield index, {}, error

    def _store(self, group: str, values: Mapping[str, Any]) -> Shapes:
        self.arrays |= {f"{group}:{name}": np.ravel(value)[:PERIOD] for name, value in values.items()}
        return {name: list(np.shape(value)) for name, value in values.items()}

    def _expand(self, group: str, shapes: Shapes) -> Arrays:
        return {name: np.resize(self.arrays[f"{group}:{name}"], shape) for name, shape in shapes.items()}


def place_of(failure: ModelError | None) -> str | None:
    """Not its whole message: where several elements are at fault, a GPU may name another."""
    if failure is None:
        return None
    place = re.search(r"\w+\.kiln:\d+", str(failure))
    return f"status {failure.status} at {place[0] if place else 'no line'}"


def digest(results: Arrays) -> Arrays:
    parts = {}
    for name, result in results.items():
        parts[name] = result.ravel()
        if result.size > PERIOD:
            parts[name] = parts[name][np.linspace(0, result.size - 1, PERIOD, dtype=np.int64)]
            parts[f"norm({name})"] = np.linalg.norm(result.ravel().astype(float), keepdims=True).astype(
                result.dtype if result.dtype.kind == "f" else float
            )
    return parts


def error_of(name: str, found: Any, wanted: Any) -> float:
    if found.shape != wanted.shape:
        raise Mismatch(f"`{name}` has {found.size} elements, not {wanted.size}")
    is_rounded = np.isfinite(wanted) & (wanted.dtype.kind == "f")
    if not np.array_equal(found[~is_rounded], wanted[~is_rounded], equal_nan=True):
        raise Mismatch(f"`{name}` is {found}, not {wanted}")
    if not is_rounded.any():
        return 0
    # Scaled first, so that no square overflows.
    scale = float(np.abs(wanted[is_rounded]).max()) or 1
    found, wanted, limit = (
        found[is_rounded] / np.float64(scale),
        wanted[is_rounded] / np.float64(scale),
        TOLERANCES[wanted.dtype.name],
    )
    error = float(np.linalg.norm(found - wanted) / (np.linalg.norm(wanted) or 1))
    if not error <= limit:  # NaN fails too.
        raise Mismatch(f"`{name}` differs by {error:.1e}, above {limit:.0e}")
    return error
