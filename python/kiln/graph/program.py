"""Kiln source, with the data that it needs."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from .._model import Model
from .._opening import compile
from .._settings import FilePath
from .tensor import NUMPY_DTYPES, Constant, have_same_bits, spell

STORED_NAME = r"\b(?:data\d+|has_data)\b"
_HAS_DATA = "has_data"
_MOST_LITERALS = 36  # A larger constant is a weight, so that the source stays short and serves other data.


class Program:
    """Its large constants are `state`s, which each instance must be given before its first call."""

    def __init__(self) -> None:
        self._declarations: dict[str, None] = {}
        self._constants: dict[str, Constant] = {}
        self.entries: list[str] = []

    @property
    def source(self) -> str:
        data = "\n".join(
            f"state {name}: {x.type}"
            if x.size > _MOST_LITERALS
            else f"const {name} = array({spell(x.value.tolist())}, {x.dtype})"
            for name, x in self.constants.items()
        )
        entries = self.entries
        if self._large():  # A state starts as zeros, which would give wrong answers without a word.
            data += f"\nstate {_HAS_DATA}: bool"
            check = f'{{\n  assert {_HAS_DATA}, "this model needs its data: give its .npz file as weights"\n'
            entries = [entry.replace("{\n", check, 1) for entry in entries]
        return "\n\n".join(filter(None, [*self.declarations, data, *entries])) + "\n"

    @property
    def weights(self) -> dict[str, Any]:
        arrays = {name: np.asarray(x.value, NUMPY_DTYPES[x.dtype]) for name, x in self._large().items()}
        return arrays and arrays | {_HAS_DATA: np.array(True)}

    def open(self, **options: Any) -> Model:
        """Compiles it, with the options of `kiln.compile`."""
        model = compile(self.source, **options)
        model.state.update(self.weights)
        return model

    def save(self, path: FilePath) -> None:
        """Writes the source, and any weights beside it as an .npz file."""
        Path(path).write_text(self.source, encoding="utf-8")
        if weights := self.weights:
            np.savez(Path(path).with_suffix(".npz"), **weights)

    def declare(self, declaration: str) -> None:
        self._declarations[declaration] = None

    def add_entry(self, text: str) -> None:
        self.entries.append(text)

    def store(self, constant: Constant) -> str:
        """How to spell it. A gradient often has the transpose of a matrix that is stored already."""
        for name, other in self._constants.items():
            if have_same_bits(other.value, constant.value):
                return name
            if have_same_bits(other.value.T, constant.value):
                return f"{name}.T"
        name = f"data{len(self._constants)}"
        self._constants[name] = constant
        return name

    def _large(self) -> dict[str, Constant]:
        return {name: x for name, x in self.constants.items() if x.size > _MOST_LITERALS}

    @property
    def declarations(self) -> list[str]:
        return sorted(self._declarations, key=lambda text: not text.startswith("import"))

    @property
    def constants(self) -> dict[str, Constant]:
        """Those that the entries use."""
        names = {name for entry in self.entries for name in re.findall(STORED_NAME, entry)}
        return {name: constant for name, constant in self._constants.items() if name in names}
