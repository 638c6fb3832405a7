"""A case as it is packed: a folder with a library, its calls, and what they gave on a CPU."""

import json
import lzma
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import abi
import numpy as np
from built_model import BuiltModel, Call, ModelError
from comparison import Mismatch, digest, error_of
from workloads import Arrays, load_arrays

# A larger input of floats repeats this many. It is a prime, so that no mistaken stride lands on an equal one.
# Integers are kept whole: they are often indices, whose pattern is what makes a workload hard.
PERIOD = 65521

Shapes = dict[str, list[int]]


@dataclass
class Step:
    entry: str
    shapes: Shapes
    failure: str | None = None  # The status and the place.


@dataclass
class PackedCase:
    name: str
    trials: list[str]  # Functions of trials.py.
    tolerance: float  # If it is to be wider than the dtypes' own.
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
        (folder / "case.json").write_text(json.dumps(fields))

    def set_weights(self, weights: Arrays) -> None:
        self.weight_shapes = self._store("weights", weights)

    def add_step(self, entry: str, values: Mapping[str, Any]) -> None:
        self.steps.append(Step(entry, self._store(f"inputs{len(self.steps)}", values)))

    def weights(self) -> Arrays:
        return self._expand("weights", self.weight_shapes)

    def inputs(self, step: int) -> Arrays:
        return self._expand(f"inputs{step}", self.steps[step].shapes)

    def prepare(self, model: BuiltModel, step: int, kind: type[Call] = Call) -> Call:
        return kind(model, self.steps[step].entry, self.inputs(step))

    def title(self, step: int) -> str:
        inputs = self.steps[step].shapes
        scalars = [f" {name}={self.arrays[f'inputs{step}:{name}'][0]}" for name in inputs if not inputs[name]]
        return f"call {step + 1}, of `{self.steps[step].entry}{''.join(scalars)}`"

    def run(self, model: BuiltModel, kind: type[Call] = Call) -> Iterator[tuple[Arrays, ModelError | None]]:
        """Gives each call's results or its failure. A GPU's fault is raised, since no later call can work."""
        model.write_state(self.weights())
        for index in range(len(self.steps)):
            call = self.prepare(model, index, kind)
            try:
                call.run()
            except ModelError as error:
                if error.status == abi.DEVICE_ERROR:
                    raise ModelError(error.status, f"{self.title(index)}: {error}") from None
                yield {}, error
            else:
                yield call.results(), None

    def record(self, model: BuiltModel) -> None:
        for index, (results, failure) in enumerate(self.run(model)):
            self.steps[index].failure = place_of(failure)
            self.arrays |= {f"answers{index}:{name}": part for name, part in digest(results).items()}

    def expect_zeros(self, step: int, name: str) -> None:
        """Where the true answer is 0, the CPU's is rounding error, which a GPU need not repeat."""
        self.arrays[f"answers{step}:{name}"][:] = 0

    def compare(self, step: int, results: Arrays, failure: ModelError | None = None) -> float:
        """Gives the largest relative error, or raises Mismatch."""
        if place_of(failure) != self.steps[step].failure:
            raise Mismatch(
                f"{failure or 'it succeeded'}; on the CPU: {self.steps[step].failure or 'success'}"
            )
        errors = (
            error_of(name, part, self.arrays[f"answers{step}:{name}"], self.tolerance)
            for name, part in digest(results).items()
        )
        return max(errors, default=0)

    def _store(self, group: str, values: Mapping[str, Any]) -> Shapes:
        for name, value in values.items():
            flat = np.ravel(value)
            self.arrays[f"{group}:{name}"] = flat[:PERIOD] if flat.dtype.kind == "f" else flat
        return {name: list(np.shape(value)) for name, value in values.items()}

    def _expand(self, group: str, shapes: Shapes) -> Arrays:
        return {name: np.resize(self.arrays[f"{group}:{name}"], shape) for name, shape in shapes.items()}


def place_of(failure: ModelError | None) -> str | None:
    """Not its whole message: where several elements are at fault, a GPU may name another."""
    if failure is None:
        return None
    place = re.search(r"\w+\.kiln:\d+", str(failure))
    return f"status {failure.status} at {place[0] if place else 'no line'}"


def pack_file(file: Path, folder: Path, name: str) -> None:
    packed = folder / "files" / f"{name}.xz"
    packed.parent.mkdir(parents=True, exist_ok=True)
    packed.write_bytes(lzma.compress(file.read_bytes()))


def unpack_files(folder: Path, to: Path) -> None:
    for packed in (folder / "files").rglob("*.xz"):
        file = to / packed.relative_to(folder / "files").with_suffix("")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(lzma.decompress(packed.read_bytes()))
        file.chmod(0o700)
