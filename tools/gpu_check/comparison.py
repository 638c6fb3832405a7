"""Compares results with the CPU's. A large one is packed as a sample, and sums of all its elements."""

from typing import Any

import numpy as np
from measurement import TOLERANCES
from workloads import Arrays

SAMPLE = 1021  # A prime, so that no mistaken stride keeps elements in their own sums.


class Mismatch(Exception):
    """A library does not do what it should."""


def fold(flat: Any) -> Any:
    """Sums every SAMPLE-th element, with weights that tell their order. Integers wrap, and so stay exact."""
    rows = np.pad(flat, (0, -flat.size % SAMPLE)).reshape(-1, SAMPLE)
    places = np.arange(1, len(rows) + 1)[:, None]
    if flat.dtype.kind != "f":
        return (rows * places).sum(0)
    with np.errstate(invalid="ignore"):
        return (rows * (1 + places / len(rows))).sum(0).astype(flat.dtype)


def digest(results: Arrays) -> Arrays:
    parts = {}
    for name, result in results.items():
        parts[name] = flat = result.ravel()
        if flat.size > 2 * SAMPLE:
            parts[name] = flat[np.linspace(0, flat.size - 1, SAMPLE, dtype=np.int64)]
            parts[f"sums({name})"] = fold(flat)
    return parts


def error_of(name: str, found: Any, wanted: Any, tolerance: float) -> float:
    if found.shape != wanted.shape:
        raise Mismatch(f"`{name}` has {found.size} elements, not {wanted.size}")
    is_rounded = np.isfinite(wanted) & (wanted.dtype.kind == "f")
    is_wrong = ~is_rounded & (found != wanted) & ~(np.isnan(found) & np.isnan(wanted))
    if is_wrong.any():
        first = is_wrong.argmax()
        raise Mismatch(
            f"`{name}` is wrong in {is_wrong.sum()} of {found.size} places, "
            f"first with {found[first]} for {wanted[first]}"
        )
    if not is_rounded.any():
        return 0
    limit = max(tolerance, TOLERANCES[wanted.dtype.name])
    # Scaled first, so that no square overflows.
    scale = float(np.abs(wanted[is_rounded]).max()) or 1
    found, wanted = found[is_rounded].astype(float) / scale, wanted[is_rounded].astype(float) / scale
    error = float(np.linalg.norm(found - wanted) / (np.linalg.norm(wanted) or 1))
    if not error <= limit:  # NaN fails too.
        raise Mismatch(f"`{name}` differs by {error:.1e}, above {limit:.0e}")
    return error
