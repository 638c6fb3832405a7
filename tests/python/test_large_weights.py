"""How much memory large weights take while they are built in and loaded. Their files are sparse."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors_files import header

SIDE = 4096
BYTES = 4 * SIDE * SIDE
# A child's peak starts at its parent's, so the parent must be small.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, value: int | bytes, more: int = 0) -> bytes:
    """Of a message in Protocol Buffers. `more` bytes of its value are still to come."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value) + more) + value


def write_sparse(path: Path, start: bytes, size: int) -> None:
    """`size` bytes follow `start`, of which the last float is 7."""
    with path.open("wb") as file:
        file.write(start)
        file.seek(size - 4, os.SEEK_CUR)
        file.write(np.float32(7).tobytes())


def write_models(folder: Path, side: int) -> None:
    """Each gives the largest of its weights."""
    folder.mkdir()
    size = 4 * side * side
    write_sparse(folder / "w.safetensors", header({"w": np.broadcast_to(np.float32(0), (side, side))}), size)
    text = f"param w: f32[{side}, {side}]\nexport fn f() -> (y) {{ return max(w) }}\n"
    (folder / "m.kiln").write_text(text)
    (folder / "trained.kiln").write_text(text + "export fn step() { update w *= 2 }\n")

    graph = field(1, field(1, b"w") + field(2, b"y") + field(4, b"ReduceMax")) + field(12, field(1, b"y"))
    tensor = field(1, side) * 2 + field(2, 1) + field(8, b"w")
    opset = field(8, field(2, 17))
    write_sparse(
        folder / "inline.onnx",
        opset + field(7, graph + field(5, tensor + field(9, b"", size), size), size),
        size,
    )
    write_sparse(
        folder / "floats.onnx",
        opset + field(7, graph + field(5, tensor + field(4, b"", size), size), size),
        size,
    )
    value = field(1, b"value") + field(20, 4) + field(5, tensor + field(9, b"", size), size)
    constant = field(2, b"w") + field(4, b"Constant") + field(5, value, size)
    write_sparse(folder / "constant.onnx", opset + field(7, graph + field(1, constant, size), size), size)
    external = field(13, field(1, b"location") + field(2, b"w.data")) + field(14, 1)
    (folder / "external.onnx").write_bytes(opset + field(7, graph + field(5, tensor + external)))
    write_sparse(folder / "w.data", b"", size)


@pytest.mark.parametrize(
    ("build", "run"),
    [
        ("m.kiln --weights w.safetensors --external-weights", ""),
        ("trained.kiln --weights w.safetensors", "f"),
        ("m.kiln --weights w.safetensors", "--weights w.safetensors --rename w=w.T"),
        ("m.kiln", "--weights w.safetensors --save-weights out.safetensors"),
        ("inline.onnx", ""),
        ("floats.onnx", ""),
        ("constant.onnx", ""),
        ("external.onnx", ""),
    ],
)
def test_weights_are_held_at_most_once(tmp_path: Path, build_folder: Path, build: str, run: str) -> None:
    def peaks(side: int) -> np.ndarray:
        write_models(folder := tmp_path / str(side), side)
        outputs = [
            subprocess.check_output(
                [sys.executable, "-c", MEASURE, build_folder / "bin/kiln", *words.split()],
                cwd=folder,
                text=True,
            )
            for words in (f"build {build} -o libm.so", f"run libm.so {run}")
        ]
        assert "7" in outputs[1].rsplit(maxsplit=1)[0]
        for file in folder.iterdir():
            file.unlink()
        return np.array([int(output.split()[-1]) for output in outputs])

    building, running = (peaks(SIDE) - peaks(8)) / BYTES
    assert building < (1.25 if build == "constant.onnx" else 0.5)  # A constant is read through for its name.
    assert running < 1.5
