"""Writes and reads safetensors without Kiln."""

import json
import struct
from collections.abc import Mapping
from pathlib import Path

import numpy as np

SPELLINGS = {"float64": "F64", "float32": "F32", "float16": "F16", "uint16": "BF16", "int64": "I64"}


def header(arrays: Mapping[str, np.ndarray]) -> bytes:
    """An array of uint16 holds the bits of BF16."""
    entries, start = {}, 0
    for key, array in arrays.items():
        span = [start, start := start + array.nbytes]
        entries[key] = {"dtype": SPELLINGS[array.dtype.name], "shape": array.shape, "data_offsets": span}
    text = json.dumps(entries).encode()
    return struct.pack("<Q", len(text)) + text


def save(path: Path, arrays: Mapping[str, np.ndarray]) -> Path:
    path.write_bytes(header(arrays) + b"".join(array.tobytes() for array in arrays.values()))
    return path


def keys(path: Path) -> set[str]:
    contents = path.read_bytes()
    return set(json.loads(contents[8 : 8 + struct.unpack_from("<Q", contents)[0]])) - {"__metadata__"}
