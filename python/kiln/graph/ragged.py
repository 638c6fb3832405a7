"""The rows of a loop that data ends."""

from .tensor import Tensor


class Ragged(Tensor):
    """The first `length` of some rows. There is at least one, and `last` is the last of them.

    No shape may depend on data, so this is no value of the language.
    """

    def __init__(self, rows: Tensor, length: Tensor, last: Tensor, least: int) -> None:
        super().__init__("", rows.dtype, rows.shape)
        self.rows, self.length, self.last = rows, length, last
        self.least = least  # That `length` can be.

    @property
    def parts(self) -> list[Tensor]:
        return [self.rows, self.length]
