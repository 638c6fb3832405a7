"""One program with dims, in place of several that differ only in their numbers.

A graph is written for constant shapes. Where those keep changing, the programs so far show which numbers
follow which sizes. That is only a guess, so a later program uses the template only if it is the template's
own text at some dims.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import prod
from typing import Any

from .program import Program

_STRING_OR_NUMBER = re.compile(r'"(?:\\.|[^"\\])*"|(?<![\w.])(\d+(?:\.\d*)?(?:e[-+]?\d+)?)')
_LEAST_SAMPLES = 3  # Any two points lie on a line.


class Sample:
    """A program of one entry, with its constants as further arguments, cut up at its numbers."""

    def __init__(self, program: Program) -> None:
        (entry,), constants = program.entries, program.constants
        self.declarations, self.arrays = program.declarations, [x.value for x in constants.values()]
        head, _, rest = entry.partition(")")
        taken = head + "".join(f", {name}: {x.type}" for name, x in constants.items())
        self.words, self.numbers = _cut(f"{taken}){rest}")
        self.axis_count = len(_cut(taken)[1])


def _cut(text: str) -> tuple[list[str], list[Any]]:
    found = [match for match in _STRING_OR_NUMBER.finditer(text) if match[1]]
    bounds = [0, *(at for match in found for at in match.span()), len(text)]
    numbers = [int(match[1]) if match[1].isdigit() else float(match[1]) for match in found]
    return [text[start:stop] for start, stop in zip(bounds[::2], bounds[1::2])], numbers


@dataclass(frozen=True)
class Term:
    """`offset`, plus `factor` times the product of the numbers at some places."""

    offset: Any
    factor: int = 0
    places: tuple[int, ...] = ()

    def value(self, numbers: Sequence[Any]) -> Any:
        return (
            self.offset + self.factor * prod(numbers[at] for at in self.places)
            if self.places
            else self.offset
        )

    @property
    def text(self) -> str:
        if not self.places:
            return str(self.offset)
        product = " * ".join([str(self.factor)] * (self.factor != 1) + [f"N{at}_" for at in self.places])
        return product if product.isidentifier() and not self.offset else f"({product} + {self.offset})"


class Template:
    def __init__(self, samples: Sequence[Sample]) -> None:
        self._pattern = samples[-1]
        self._terms: list[Term] = []
        self._free: list[int] = []  # The places of the numbers that follow no others.
        for at in range(len(self._pattern.numbers)):
            term = self._explain([sample.numbers for sample in samples], at)
            self._free += [] if term else [at]
            self._terms.append(term or Term(0, 1, (at,)))
        self._passed = [at for at in self._free if at >= self._pattern.axis_count]

    @staticmethod
    def fit(samples: Sequence[Sample]) -> "Template | None":
        """To the last sample, and those that are like it."""
        alike = [sample for sample in samples if _are_alike(sample, samples[-1])]
        return Template(alike) if len({tuple(sample.numbers) for sample in alike}) >= _LEAST_SAMPLES else None

    @property
    def source(self) -> str:
        texts = [term.text for term in self._terms]
        entry = "".join(word + text for word, text in zip(self._pattern.words, [*texts, ""]))
        dims = [f"dim N{at}_" for at in self._dims]
        passed = "".join(f", dim N{at}_" if at in self._dims else f", N{at}_: f64" for at in self._passed)
        entry = re.sub(r"\)( -> \(| \{\n)", lambda end: passed + end[0], entry, count=1)
        return "\n".join([*self._pattern.declarations, *dims, entry, ""])

    def matches(self, sample: Sample) -> bool:
        """Whether it is this template at some dims."""
        pairs = zip(self._terms, sample.numbers)
        return _are_alike(sample, self._pattern) and all(term.value(sample.numbers) == x for term, x in pairs)

    def dims_for(self, sample: Sample) -> dict[str, int]:
        return {f"N{at}_": sample.numbers[at] for at in self._dims}

    def arguments_for(self, sample: Sample) -> list[Any]:
        """Those that follow the entry's own."""
        return [*sample.arrays, *(sample.numbers[at] for at in self._passed)]

    @property
    def _dims(self) -> list[int]:
        return [at for at in self._free if isinstance(self._pattern.numbers[at], int)]

    def _explain(self, rows: Sequence[Sequence[Any]], at: int) -> Term | None:
        first = rows[0]
        if all(row[at] == first[at] for row in rows):
            return Term(first[at])
        dims = self._dims if isinstance(first[at], int) else []
        for places in [*combinations_with_replacement(dims, 1), *combinations_with_replacement(dims, 2)]:
            products = [prod(row[place] for place in places) for row in rows]
            other = max(range(len(rows)), key=lambda row: abs(products[row] - products[0]))
            factor = (rows[other][at] - first[at]) // (products[other] - products[0] or 1)
            term = Term(first[at] - factor * products[0], factor, places)
            # A slice's bound would count from the end if it were negative for large dims.
            if factor > 0 and all(term.value(row) == row[at] for row in rows):
                return term
        return None


def _are_alike(a: Sample, b: Sample) -> bool:
    same_kinds = all(type(x) is type(y) for x, y in zip(a.numbers, b.numbers))
    return a.words == b.words and a.declarations == b.declarations and same_kinds
