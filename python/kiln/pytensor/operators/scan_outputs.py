"""The kinds of output that a scan has. Taps are carries that rotate, and no buffer is built."""

from collections.abc import Sequence
from typing import Any

from ...graph.ragged import Ragged
from ...graph.rows import Run, join, one_row, row_of, rows_of
from ...graph.shapes import broadcast, pick
from ...graph.tensor import Tensor, Unsupported, Word, cast
from ...graph.writer import Writer


class Output:
    """One output of a scan: what the body reads of it, what it does with the body's results, and its value."""

    result_count = 1

    def __init__(self, writer: Writer, name: str | None = None) -> None:
        self.writer, self.name = writer, name
        self.carries: list[Tensor] = []
        self.sequences: list[Tensor] = []
        self.runs: list[Tensor] = []  # What each loop has collected.

    def taps(self, rows: Sequence[Tensor]) -> list[Tensor]:
        """`rows` are the current ones of its own sequences."""
        return []

    def step(self, results: Sequence[Tensor], steps: int, fill: Word | None) -> list[Tensor]:
        """Collects what it needs, and gives its next carries."""
        raise NotImplementedError

    def value(self, taken: Tensor | None) -> Tensor:
        """`taken` counts the steps, if `until` may end them."""
        raise NotImplementedError

    def _carry(self, first: Sequence[Tensor]) -> None:
        self.carries = [self.writer.assign(x, self.name or "carry") for x in first]


class Untraced(Output):
    def __init__(self, writer: Writer, first: Tensor) -> None:
        super().__init__(writer)
        self._carry([first])

    def taps(self, rows: Sequence[Tensor]) -> list[Tensor]:
        return self.carries

    def step(self, results: Sequence[Tensor], steps: int, fill: Word | None) -> list[Tensor]:
        if results[0].type != self.carries[0].type:
            raise Unsupported("a state whose shape changes")
        return list(results)

    def value(self, taken: Tensor | None) -> Tensor:
        return self.carries[0]


class Trace(Output):
    """A new row at each step, after the first ones that it was given. The body reads it at `offsets` back."""

    def __init__(
        self, writer: Writer, name: str | None, length: int, first: Sequence[Tensor], offsets: Any
    ) -> None:
        super().__init__(writer, name)
        self.length, self.first, self.offsets = length, first, offsets
        self._carry(first)

    def taps(self, rows: Sequence[Tensor]) -> list[Tensor]:
        return [self.carries[offset] for offset in self.offsets]

    def step(self, results: Sequence[Tensor], steps: int, fill: Word | None) -> list[Tensor]:
        row = self.writer.named(_fitted(results[0], self.carries[0]) if self.carries else results[0])
        self.runs.append(self.writer.collect(row, steps, f"{self.name or 'row'}s", fill))
        return [*self.carries[1:], row][: len(self.carries)]

    def value(self, taken: Tensor | None) -> Tensor:
        *earlier, latest = self.runs
        rows = join(
            [*map(one_row, self.first), *earlier, Run(latest, self.carries[-1]) if self.carries else latest]
        )
        spare = self.length - rows.shape[0]
        if taken is not None:
            if spare:
                raise Unsupported("`until` with a buffer that is not one row for each step")
            last = self.carries[-1] if self.carries else pick(latest, taken - 1)
            return Ragged(rows, taken + len(self.first), last, len(self.first) + 1)
        if spare <= 0:
            return rows_of(rows, -spare, rows.shape[0])
        return join([rows, self.writer.zeros(rows.dtype, (spare, *rows.shape[1:]))])


class SlidingWindow(Output):
    """A buffer that each step reads and writes at several taps, as the gradient of a recurrence does.

    The window's first rows are carries, and its last comes from a sequence. The row that leaves it is collected.
    """

    def __init__(self, writer: Writer, steps: int, buffer: Tensor, reads: Any, writes: Any) -> None:
        super().__init__(writer)
        self.reads, self.writes = ([tap - min(reads) for tap in taps] for taps in (reads, writes))
        self.result_count = len(writes)
        kept = max(self.reads + self.writes)
        if min(self.writes) < 0 or buffer.shape[0] < kept + steps:
            raise Unsupported("taps that wrap around their buffer")
        self._carry([row_of(buffer, at) for at in range(kept)])
        self.sequences = [rows_of(buffer, kept, kept + steps)]
        self.untouched = rows_of(buffer, kept + steps, buffer.shape[0])

    def taps(self, rows: Sequence[Tensor]) -> list[Tensor]:
        self.window = [*self.carries, *rows]
        return [self.window[at] for at in self.reads]

    def step(self, results: Sequence[Tensor], steps: int, fill: Word | None) -> list[Tensor]:
        for at, x in zip(self.writes, results):
            self.window[at] = _fitted(x, self.window[at])
        self.runs.append(self.writer.collect(self.window[0], steps, "rows", fill))
        return self.window[1:]

    def value(self, taken: Tensor | None) -> Tensor:
        if taken is not None:
            raise Unsupported("`until` with several taps that are written")
        return join([*self.runs, *map(one_row, self.carries), self.untouched])


def _fitted(x: Tensor, row: Tensor) -> Tensor:
    return broadcast(cast(x, row.dtype), row.shape)
