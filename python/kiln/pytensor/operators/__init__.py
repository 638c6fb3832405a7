"""Each module adds its rows to the table of operators."""

from . import control, elementwise, indexing, linalg, reductions, scan, scan_gradient, shapes, signals, sparse

__all__ = [
    "control",
    "elementwise",
    "indexing",
    "linalg",
    "reductions",
    "scan",
    "scan_gradient",
    "shapes",
    "signals",
    "sparse",
]
