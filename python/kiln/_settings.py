"""Options, from the forms that Python users write to those of the native module."""

import operator
import os
from collections.abc import Mapping, Sequence

import numpy as np

from . import _native
from ._errors import UsageError

FilePath = str | os.PathLike[str]
Renames = Mapping[str, str | Sequence[str] | None] | Sequence[str]

_MOST_THREADS = 4096
_DTYPES = {
    "bool": "bool",
    "uint8": "u8",
    "int8": "i8",
    "int32": "i32",
    "int64": "i64",
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
}


def whole_number(value: int, name: str, least: int = 0, most: int = 2**63 - 1) -> int:
    if not hasattr(value, "__index__") or not least <= value <= most:
        raise UsageError(f"{name} takes a whole number from {least} to {most}, not {value!r}")
    return operator.index(value)


def budget_bytes(budget: float | str | None) -> int:
    """To a library 0 means the default, which is not what someone who writes it asks for."""
    return 0 if budget is None else max(1, _native.parse_size(str(budget), "memory_budget"))


def dim_sizes(dims: Mapping[str, int]) -> dict[str, int]:
    return {name: whole_number(size, name) for name, size in dims.items()}


def folder_list(folders: Sequence[FilePath] | FilePath) -> list[FilePath]:
    return [folders] if isinstance(folders, str | os.PathLike) else list(folders)


def name_list(names: Sequence[str]) -> list[str]:
    """One string is split at its commas, as the command splits it."""
    return names.split(",") if isinstance(names, str) else list(names)


def text_list(texts: Sequence[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def rename_rules(renames: Renames) -> list[str]:
    """A mapping gives each key a name, several names, or None to leave it out."""
    if isinstance(renames, Mapping):
        return [f"{key}={','.join(text_list(names or ()))}" for key, names in renames.items()]
    return text_list(renames)


def constant_text(value: object) -> str:
    """A number, a bool or a dtype, as a model would have it written."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, type | np.dtype):
        name = np.dtype(value).name
        return _DTYPES.get(name, name)
    return str(value)


def open_options(
    memory_budget: float | str | None,
    threads: int | None,
    seed: int | None,
    devices: Mapping[str, str] | str | None,
    synchronize: bool,
) -> _native.OpenOptions:
    if isinstance(devices, Mapping):
        devices = ",".join(f"{name}={device}" for name, device in devices.items())
    return _native.OpenOptions(
        memory_budget=budget_bytes(memory_budget),
        threads=0 if threads is None else whole_number(threads, "threads", 1, _MOST_THREADS),
        seed=0 if seed is None else whole_number(seed, "seed", most=2**64 - 1),
        devices=devices or "",
        synchronize=bool(synchronize),
    )
