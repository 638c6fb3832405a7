"""Calls a built library through its descriptor. It needs no compiled code, so it runs on any machine."""

import ctypes as c
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import abi
import numpy as np
from workloads import Arrays


class ModelError(Exception):
    """An operation of a library failed."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def pointer_array(addresses: Iterable[int]) -> Any:
    listed = list(addresses)
    return (c.c_void_p * len(listed))(*listed)


def make_argument(tensor: Any, values: Mapping[str, Any]) -> Any:
    dtype = np.dtype(abi.DTYPES[tensor.dtype])
    if tensor.name.decode() not in values and tensor.default_value:
        return np.frombuffer(c.string_at(tensor.default_value, dtype.itemsize), dtype).reshape(())
    value = values[tensor.name.decode()]
    if dtype == abi.BF16:
        return np.asarray(np.asarray(value, np.float32).view(np.uint32) >> 16, dtype, order="C")
    return np.asarray(value, dtype, order="C")


def widened(result: Any) -> Any:
    """Halves as float32, and anything else as it is."""
    if result.dtype == abi.BF16:
        return np.asarray(result.astype(np.uint32) << 16).view(np.float32)
    return result.astype(np.float32) if result.dtype == np.float16 else result


class BuiltModel:
    """An open instance of `libNAME.so`. It takes fields of `kiln_options`."""

    def __init__(self, library: Path, **options: int) -> None:
        describe = c.CDLL(str(library.resolve()))[library.stem.removeprefix("lib") + "_kiln_descriptor"]
        describe.restype = c.POINTER(abi.Descriptor)
        self.descriptor = describe()
        descriptor = self.descriptor[0]
        if descriptor.abi_version != abi.VERSION:
            raise ValueError(f"{library} has version {descriptor.abi_version} of the ABI, not {abi.VERSION}")
        self.functions = descriptor.functions[0]
        self.entries = {entry.name.decode(): entry for entry in descriptor.entries[: descriptor.entry_count]}
        self.handle = c.c_void_p()
        settings = abi.Options(size=c.sizeof(abi.Options), **options)
        self.require(self.functions.open(self.descriptor, c.byref(settings), c.byref(self.handle)))

    def close(self) -> None:
        self.functions.close(self.handle)

    def write_state(self, weights: Arrays) -> None:
        for name, array in weights.items():
            self.require(
                self.functions.write_state(self.handle, name.encode(), array.tobytes(), array.nbytes)
            )

    def last_workspace_bytes(self) -> int:
        stats = abi.Stats(size=c.sizeof(abi.Stats))
        self.functions.stats(self.handle, c.byref(stats))
        return int(stats.workspace_bytes)

    def require(self, status: int) -> None:
        if status != 0:
            raise ModelError(status, self.functions.error(self.handle).decode(errors="replace"))


class Call:
    """A call with its arguments and results in host memory. `values` has arguments and dims by name."""

    def __init__(self, model: BuiltModel, name: str, values: Mapping[str, Any]) -> None:
        self._model = model
        entry = model.entries[name]
        tensors = entry.arguments[: entry.argument_count]
        self._arguments = [make_argument(tensor, values) for tensor in tensors]
        dims = (c.c_int64 * entry.dim_count)(
            *(int(values.get(dim.name.decode(), dim.fixed)) for dim in entry.dims[: entry.dim_count])
        )
        for tensor, array in zip(tensors, self._arguments, strict=True):
            for axis, size in zip(tensor.axes[: tensor.rank], array.shape, strict=True):
                if axis.dim >= 0:
                    dims[axis.dim] = size
        slots = (c.c_int64 * entry.slot_count)()
        model.functions.evaluate_sizes(c.byref(entry), dims, slots)

        def shape_of(tensor: Any) -> tuple[int, ...]:
            return tuple(slots[axis.slot] for axis in tensor.axes[: tensor.rank])

        for tensor, array in zip(tensors, self._arguments, strict=True):
            if array.shape != shape_of(tensor):
                raise ValueError(f"{name}: `{tensor.name.decode()}` cannot have the shape {array.shape}")
        self._results = {
            tensor.name.decode(): np.ones(shape_of(tensor), abi.DTYPES[tensor.dtype])
            for tensor in entry.results[: entry.result_count]
        }
        self._entry, self._dims = c.pointer(entry), dims
        self._pointers = [
            pointer_array(array.ctypes.data for array in arrays)
            for arrays in (self._arguments, self._results.values())
        ]

    def run(self) -> None:
        model = self._model
        model.require(model.functions.call(model.handle, self._entry, self._dims, *self._pointers))

    def results(self) -> Arrays:
        return {name: widened(result) for name, result in self._results.items()}

    def least_and_ample_budget(self) -> tuple[int, int]:
        report = abi.MemoryReport(size=c.sizeof(abi.MemoryReport))
        self._model.functions.plan_memory(
            self._model.descriptor, self._entry, None, self._dims, c.byref(report)
        )
        return report.min_workspace_bytes, report.workspace_bytes
