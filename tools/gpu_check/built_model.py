"""Calls a built library through its descriptor. It needs no compiled code, so it runs on any machine."""

import ctypes as c
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from workloads import Arrays

ABI_VERSION = 1
BF16 = "uint16"  # NumPy has only its bits.
DTYPES = ("bool", "uint8", "int32", "int64", "float32", "float64", "float16", BF16, "int8")


def struct(**fields: Any) -> Any:
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


def integers(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, c.c_int32)


def pointers(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, c.c_void_p)


# As in runtime/include/kiln/abi.h. The last two stop at the last field that is used.
Dim = struct(name=c.c_char_p, position=c.c_int32, fixed=c.c_int64)
Axis = struct(text=c.c_char_p, constant=c.c_int64, **integers("dim", "slot"))
Tensor = struct(name=c.c_char_p, **integers("dtype", "rank"), axes=c.POINTER(Axis), default_value=c.c_void_p)
Entry = struct(
    name=c.c_char_p,
    signature=c.c_char_p,
    **integers("dim_count", "argument_count", "result_count", "layer_output_count"),
    **integers("kernel_count", "buffer_count", "loop_count", "slot_count"),
    dims=c.POINTER(Dim),
    arguments=c.POINTER(Tensor),
    results=c.POINTER(Tensor),
    **pointers("layer_outputs", "kernels", "details"),
)
Functions = struct(
    size=c.c_size_t,
    open=c.CFUNCTYPE(c.c_int, *[c.c_void_p] * 3),
    close=c.CFUNCTYPE(None, c.c_void_p),
    error=c.CFUNCTYPE(c.c_char_p, c.c_void_p),
    call=c.CFUNCTYPE(c.c_int, *[c.c_void_p] * 5),
    **pointers("workspace_size", "release_workspace", "read_state"),
    write_state=c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_char_p, c.c_void_p, c.c_size_t),
    **pointers("profile", "stats"),
    evaluate_sizes=c.CFUNCTYPE(None, *[c.c_void_p] * 3),
)
Descriptor = struct(
    abi_version=c.c_uint32,
    size=c.c_size_t,
    **pointers("name", "target", "cpu", "kiln_version"),
    **integers("entry_count", "state_count", "layer_count", "device_count"),
    entries=c.POINTER(Entry),
    **pointers("states", "layers", "devices"),
    functions=c.POINTER(Functions),
)


class ModelError(Exception):
    """An operation of a library failed."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def addresses(arrays: Arrays) -> Any:
    return (c.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays.values()))


def make_argument(tensor: Any, values: Mapping[str, Any]) -> Any:
    dtype = np.dtype(DTYPES[tensor.dtype])
    if tensor.name.decode() not in values and tensor.default_value:
        return np.frombuffer(c.string_at(tensor.default_value, dtype.itemsize), dtype).reshape(())
    value = values[tensor.name.decode()]
    if dtype == BF16:
        return np.asarray(np.asarray(value, np.float32).view(np.uint32) >> 16, dtype, order="C")
    return np.asarray(value, dtype, order="C")


def widened(result: Any) -> Any:
    """Halves as float32, and anything else as it is."""
    if result.dtype == BF16:
        return np.asarray(result.astype(np.uint32) << 16).view(np.float32)
    return result.astype(np.float32) if result.dtype == np.float16 else result


class BuiltModel:
    """An open instance of `libNAME.so`."""

    def __init__(self, library: Path) -> None:
        describe = c.CDLL(str(library.resolve()))[library.stem.removeprefix("lib") + "_kiln_descriptor"]
        describe.restype = c.POINTER(Descriptor)
        descriptor = describe()
        if descriptor[0].abi_version != ABI_VERSION:
            raise ValueError(
                f"{library} has version {descriptor[0].abi_version} of the ABI, not {ABI_VERSION}"
            )
        self._functions = descriptor[0].functions[0]
        self._entries = {
            entry.name.decode(): entry for entry in descriptor[0].entries[: descriptor[0].entry_count]
        }
        self._model = c.c_void_p()
        self._require(self._functions.open(descriptor, None, c.byref(self._model)))

    def close(self) -> None:
        self._functions.close(self._model)

    def write_state(self, weights: Arrays) -> None:
        for name, array in weights.items():
            self._require(
                self._functions.write_state(self._model, name.encode(), array.tobytes(), array.nbytes)
            )

    def prepare(self, name: str, values: Mapping[str, Any]) -> Callable[[], Arrays]:
        """Takes arguments and dims by name. Gives a function that makes the call, into the same results."""
        entry = self._entries[name]
        tensors = entry.arguments[: entry.argument_count]
        arguments = {tensor.name.decode(): make_argument(tensor, values) for tensor in tensors}
        dims = (c.c_int64 * entry.dim_count)(
            *(int(values.get(dim.name.decode(), dim.fixed)) for dim in entry.dims[: entry.dim_count])
        )
        for tensor, array in zip(tensors, arguments.values(), strict=True):
            for axis, size in zip(tensor.axes[: tensor.rank], array.shape, strict=True):
                if axis.dim >= 0:
                    dims[axis.dim] = size
        slots = (c.c_int64 * entry.slot_count)()
        self._functions.evaluate_sizes(c.byref(entry), dims, slots)
        for tensor, array in zip(tensors, arguments.values(), strict=True):
            if array.shape != tuple(slots[axis.slot] for axis in tensor.axes[: tensor.rank]):
                raise ValueError(f"{name}: `{tensor.name.decode()}` cannot have the shape {array.shape}")
        results = {
            tensor.name.decode(): np.ones(
                [slots[axis.slot] for axis in tensor.axes[: tensor.rank]], DTYPES[tensor.dtype]
            )
            for tensor in entry.results[: entry.result_count]
        }
        parameters = self._model, c.byref(entry), dims, addresses(arguments), addresses(results)

        def call(_alive: Arrays = arguments) -> Arrays:
            self._require(self._functions.call(*parameters))
            return {name: widened(result) for name, result in results.items()}

        return call

    def _require(self, status: int) -> None:
        if status != 0:
            raise ModelError(status, self._functions.error(self._model).decode(errors="replace"))
