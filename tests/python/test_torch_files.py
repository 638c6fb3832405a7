"""What `torch.save` writes, made here by `pickle` with stand-ins for PyTorch's names."""

import io
import pickle
import struct
import zipfile
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import kiln

TEXT = "param w: f32[2, 3]\nparam t: f32[3, 2]\nparam row: f32[3]\nexport fn f() {}"
ELEMENTS = np.arange(6, dtype=np.float16)


class HalfStorage: ...


def _rebuild_tensor_v2() -> None: ...


def _rebuild_parameter() -> None: ...


@dataclass
class Call:
    function: Any
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


class Pickler(pickle.Pickler):
    def persistent_id(self, value: object) -> object:
        return ("storage", HalfStorage, "0", "cuda:0", ELEMENTS.size) if value is ELEMENTS else None


def tensor(offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *flags: object) -> Call:
    return Call(_rebuild_tensor_v2, (ELEMENTS, offset, shape, strides, False, OrderedDict(), *flags))


def pickled(value: object, protocol: int = 2) -> bytes:
    Pickler(file := io.BytesIO(), protocol).dump(value)
    return file.getvalue()


def zipped(description: bytes) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("model/data.pkl", description)
        archive.writestr("model/data/0", ELEMENTS.tobytes())
    return file.getvalue()


def legacy(description: bytes) -> bytes:
    start = b"".join(map(pickled, [0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}]))
    return start + description + pickled(["0"]) + struct.pack("<q", ELEMENTS.size) + ELEMENTS.tobytes()


STATE = OrderedDict(
    w=Call(_rebuild_parameter, (tensor(0, (2, 3), (3, 1)), True, OrderedDict())),
    t=tensor(0, (3, 2), (1, 3)),
    row=tensor(3, (3,), (1,)),
)
CHECKPOINT = {
    "epoch": -3,
    "loss": 0.5,
    "model": STATE,
    "optimizer": {"state": {0: {"m": STATE["t"]}}, "lr": [None]},
}


@pytest.mark.parametrize(
    "contents",
    [zipped(pickled(CHECKPOINT)), zipped(pickled(CHECKPOINT, 5)), legacy(pickled(CHECKPOINT))],
    ids=["zip", "protocol 5", "legacy"],
)
def test_views_of_a_storage_are_read_from_nested_dicts(tmp_path: Path, contents: bytes) -> None:
    (tmp_path / "pytorch_model.bin").write_bytes(contents)
    model = kiln.compile(TEXT, weights=tmp_path, rename=["model.*=*", "optimizer.state.0.m="])
    assert [model.state[name].tolist() for name in ("w", "t", "row")] == [
        [[0, 1, 2], [3, 4, 5]],
        [[0, 3], [1, 4], [2, 5]],
        [3, 4, 5],
    ]


def test_any_strides_are_followed(tmp_path: Path) -> None:
    state = {"filter": tensor(0, (1, 2, 3, 1), (6, 1, 2, 2)), "odd": tensor(1, (3,), (2,))}
    (tmp_path / "w.pt").write_bytes(zipped(pickled(state)))
    text = "param filter: f32[1, 2, 3, 1]\nparam odd: f32[3]\nexport fn f() {}"
    model = kiln.compile(text, weights=tmp_path / "w.pt")
    assert [model.state[name].ravel().tolist() for name in state] == [[0, 2, 4, 1, 3, 5], [1, 3, 5]]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (STATE | {"row": tensor(0, (3,), (0,))}, r"strides \[0\]; save it after `.contiguous\(\)`"),
        (STATE | {"row": tensor(0, (3,), (1,), {"neg": True})}, "a negated view"),
        (STATE | {"row": tensor(0, (3,), (3,))}, "does not fit its storage"),
        (STATE | {"row": tensor(4, (3,), (1,))}, "does not fit its storage"),
        (STATE | {"row": tensor(-1, (3,), (1,))}, "does not fit its storage"),
        (STATE | {"row": tensor(0, (-3,), (1,))}, "impossible shape"),
        (HalfStorage(), r"write it with `torch.save\(model.state_dict\(\)"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path: Path, value: object, message: str) -> None:
    (tmp_path / "w.pt").write_bytes(zipped(pickled(value)))
    with pytest.raises(kiln.InputError, match=message):
        kiln.compile(TEXT, weights=tmp_path / "w.pt")


def test_a_damaged_file_is_refused_or_read(tmp_path: Path) -> None:
    model, whole, path = kiln.compile(TEXT), legacy(pickled(STATE)), tmp_path / "w.pt"
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(kiln.InputError):
            model.load_weights(path)
    rng, refusals = np.random.default_rng(0), 0
    for place in rng.integers(len(whole), size=1000):
        path.write_bytes(whole[:place] + rng.bytes(1) + whole[place + 1 :])
        try:
            model.load_weights(path)
        except kiln.InputError:
            refusals += 1
    assert 0 < refusals < 1000
