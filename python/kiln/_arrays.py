"""The slow way in, for arguments whose memory cannot be used as it is."""

from typing import Any

import numpy as np

from ._errors import InputError, UsageError

_MAX_RANK = 8


def densify(value: Any, name: str) -> Any:
    """A row-major array of plain numbers in host memory."""
    try:
        _refuse_masks(value)
        array = _to_numpy(value)
        _refuse_masks(array)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from error
    except (TypeError, BufferError, RuntimeError) as error:
        raise UsageError(f"{name}: {error}") from error

    if array.dtype.name == "bfloat16":  # That of ml_dtypes, which JAX uses.
        array = array.astype(np.float32)
    if array.dtype.kind == "O" and isinstance(value, int):
        raise InputError(f"{name}: the integer does not fit in 64 bits")
    if array.dtype.kind not in "biuf":
        found = f"an array of {array.dtype}" if array.ndim else type(value).__name__
        raise UsageError(f"{name}: it takes real numbers or bools, not {found}")
    return np.asarray(array, order="C")


def _to_numpy(value: Any) -> Any:
    if hasattr(value, "detach"):  # PyTorch gives NumPy no tensor that has a gradient, or is bfloat16.
        value = value.detach().float() if str(value.dtype) == "torch.bfloat16" else value.detach()
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    return np.asanyarray(value)


def _refuse_masks(value: Any, depth: int = 0) -> None:
    """NumPy would drop a mask without a word, even from the rows of a list."""
    if isinstance(value, list | tuple):
        if depth < _MAX_RANK and not {float, int, bool}.issuperset(map(type, value)):
            for item in value:
                _refuse_masks(item, depth + 1)
    elif hasattr(value, "get_mask") or (isinstance(value, np.ndarray) and hasattr(value, "mask")):
        raise TypeError("a masked array would be read without its mask; fill it first, as with `x.filled(0)`")
