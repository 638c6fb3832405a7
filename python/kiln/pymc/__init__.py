"""Samples PyMC's models on Kiln's compiled code, and writes them out as Kiln source."""

from .density import write
from .sampling import sample

__all__ = ["sample", "write"]
