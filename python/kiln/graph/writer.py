"""The statements of one exported function."""

import copy
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from .program import STORED_NAME, Program
from .shapes import Reshaped, pick
from .tensor import Binding, Constant, Filled, Shape, Tensor, Word, cast, spell

_RESERVED = frozenset(
    [
        "and",
        "as",
        "assert",
        "break",
        "collect",
        "const",
        "continue",
        "dim",
        "else",
        "export",
        "false",
        "fn",
        "for",
        "if",
        "import",
        "in",
        "layer",
        "minimize",
        "None",
        "not",
        "optimizer",
        "or",
        "param",
        "return",
        "state",
        "true",
        "update",
        "while",
    ]
)
_STRING_OR_NAME = re.compile(r'"(?:\\.|[^"\\])*"|(?<![\w.])[A-Za-z_]\w*')


@dataclass
class _Line:
    text: str
    target: str | None = None  # If nothing later reads this name, the line is left out.


def _plain_name(text: str) -> str:
    """ASCII, since some names reach C. A Greek letter becomes its name."""
    letters = [
        c if c.isascii() else unicodedata.name(c, "_").split()[-1].lower() if c.isalpha() else ""
        for c in unicodedata.normalize("NFKD", text)
    ]
    name = re.sub(r"[\W_]+", "_", "".join(letters)).strip("_")[:40]
    return name if name[:1].isalpha() and not re.match(STORED_NAME, name) else f"v{name}"


class Writer:
    """Every name ends in a number while it is written, so that none hides another or a built-in."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._lines: list[_Line] = []
        self._depth = 1
        self._stems: dict[str, str] = {}

    def name(self, hint: str | None = None) -> str:
        stem = _plain_name(hint or "v")
        name = f"{stem}__{len(self._stems)}"
        self._stems[name] = stem
        return name

    def variable(self, hint: str | None, dtype: str, shape: Shape) -> Tensor:
        """One that the caller will declare: an argument, or the variable of a loop."""
        return Tensor(self.name(hint), dtype, shape)

    def constant(self, value: Any) -> Constant:
        is_array = isinstance(value, np.ndarray | np.generic | int | float)
        return Constant(np.asarray(value) if is_array else value, self._program.store)

    def zeros(self, dtype: str, shape: Shape) -> Tensor:
        return Filled(cast(self.constant(0), dtype), shape)

    def library(self, module: str, function: str) -> str:
        """How to call a function of `std/`."""
        return self.declare(f'import "std/{module}.kiln" as {module}', f"{module}.{function}")

    def declare(self, declaration: str, name: str) -> str:
        self._program.declare(declaration)
        return name

    def say(self, statement: str, target: Tensor | None = None) -> None:
        self._lines.append(_Line("  " * self._depth + statement, target.text if target else None))

    def assign(self, value: Tensor, hint: str | None = None) -> Tensor:
        """A new variable. Its type is spelled out, so that the compiler checks what was assumed of it."""
        variable = self.variable(hint, value.dtype, value.shape)
        self.say(f"{variable.text}: {value.type} = {value.text}", variable)
        return variable

    def named(self, value: Tensor, hint: str | None = None) -> Tensor:
        """The same tensor, with all that is known of it, and cheap to mention again."""
        if isinstance(value, Constant) or value.text.isidentifier():
            return value
        if isinstance(value, Reshaped):
            return Reshaped(self.named(value.core, hint), value.shape)
        renamed = copy.copy(value)
        renamed.text, renamed.binding = self.assign(value, hint).text, Binding.ATOM
        return renamed

    def unpack(self, several: Tensor, types: Sequence[tuple[str, Shape]]) -> list[Tensor]:
        """The results of a call that gives a list."""
        variables = [self.variable(None, dtype, shape) for dtype, shape in types]
        if len(variables) == 1:
            self.say(f"{variables[0].text} = {several.text}[0]")
        else:
            self.say(f"{', '.join(variable.text for variable in variables)} = {several.text}")
        return variables

    def reassign(self, variables: Sequence[Tensor], values: Sequence[Tensor]) -> None:
        """All at once."""
        if pairs := [(a.text, b.text) for a, b in zip(variables, values, strict=True) if a.text != b.text]:
            self.say(" = ".join(", ".join(side) for side in zip(*pairs)))

    def collect(self, row: Tensor, steps: int, hint: str | None = None, fill: Word | None = None) -> Tensor:
        rows = self.variable(hint, row.dtype, (steps, *row.shape))
        self.say(f"collect {rows.text} = {row.text}" + (f" else {fill}" if fill else ""), rows)
        return rows

    def check(self, condition: Tensor, message: str) -> None:
        self.say(f"assert {condition.text}, {spell(message)}")

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.say(f"{head} {{")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
        self.say("}")

    @contextmanager
    def loop(self, steps: int, sequences: Sequence[Tensor]) -> Iterator[list[Tensor]]:
        """Gives the current row of each sequence. That of a constant one that never changes is a constant."""
        rows, names, sources = [], [], []
        for sequence in sequences:
            if isinstance(sequence, Constant) and sequence.size and sequence.is_uniform:
                rows.append(pick(sequence, 0))
            else:
                rows.append(self.variable("row", sequence.dtype, sequence.shape[1:]))
                names.append(rows[-1].text)
                sources.append(sequence.text)
        with self.block(
            f"for {', '.join(names) or self.name('step')} in {', '.join(sources) or f'range({steps})'}"
        ):
            yield rows

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Takes back what was written if an exception ends it."""
        count = len(self._lines)
        try:
            yield
        except Exception:
            del self._lines[count:]
            raise

    def export(self, name: str, arguments: Sequence[Tensor], results: Mapping[str, Tensor]) -> None:
        """Adds what was written to the program, as an entry."""
        taken = ", ".join(f"{x.text}: {x.type}" for x in arguments)
        given = ", ".join(f"{self.name(key)}: {x.type}" for key, x in results.items())
        if results:
            self.say(f"return {', '.join(x.text for x in results.values())}")
        head = f"export fn {name}({taken})" + (f" -> ({given})" if results else "")
        self._program.add_entry(self._shorten_names("\n".join([f"{head} {{", *self._live_lines(), "}"])))

    def _live_lines(self) -> list[str]:
        read: set[str] = set()
        live = []
        for line in reversed(self._lines):
            if line.target is None or line.target in read:
                read.update(_STRING_OR_NAME.findall(line.text))
                live.append(line.text)
        return live[::-1]

    def _shorten_names(self, text: str) -> str:
        """Numbers only the names that repeat, in the order of the text."""
        words = dict.fromkeys(_STRING_OR_NAME.findall(text))
        taken = {*_RESERVED, *(word for word in words if word not in self._stems), "v"}
        counts: dict[str, int] = {}
        short = {}
        for word in words:
            if (stem := self._stems.get(word)) is not None:
                name = stem
                while name in taken:
                    counts[stem] = counts.get(stem, 0) + 1
                    name = f"{stem}_{counts[stem]}"
                taken.add(name)
                short[word] = name
        return _STRING_OR_NAME.sub(lambda match: short.get(match[0], match[0]), text)
