"""runtime/include/kiln/abi.h, for ctypes. A struct that has a `size` stops at the last field that is used."""

import ctypes as c
from typing import Any

VERSION = 1
OUT_OF_MEMORY, DEVICE_ERROR = 3, 4
BF16 = "uint16"  # NumPy has only its bits.
DTYPES = ("bool", "uint8", "int32", "int64", "float32", "float64", "float16", BF16, "int8")


def struct(**fields: Any) -> Any:
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


def integers(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, c.c_int32)


def pointers(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, c.c_void_p)


def function(result: Any, pointer_count: int) -> Any:
    return c.CFUNCTYPE(result, *[c.c_void_p] * pointer_count)


Options = struct(
    size=c.c_size_t,
    memory_budget=c.c_uint64,
    threads=c.c_int32,
    seed=c.c_uint64,
    **pointers("devices", "allocate", "release", "allocator_context", "workspace"),
    workspace_bytes=c.c_size_t,
    synchronize=c.c_int32,
)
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
MemoryReport = struct(
    size=c.c_size_t,
    **pointers("buffers", "loops"),
    **dict.fromkeys(("state_bytes", "input_bytes", "output_bytes"), c.c_int64),
    workspace_bytes=c.c_int64,
    min_workspace_bytes=c.c_int64,
)
Stats = struct(size=c.c_size_t, entry=c.c_void_p, workspace_bytes=c.c_int64)
Functions = struct(
    size=c.c_size_t,
    open=function(c.c_int, 3),
    close=function(None, 1),
    error=function(c.c_char_p, 1),
    call=function(c.c_int, 5),
    **pointers("workspace_size", "release_workspace", "read_state"),
    write_state=c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_char_p, c.c_void_p, c.c_size_t),
    **pointers("profile"),
    stats=function(None, 2),
    evaluate_sizes=function(None, 3),
    plan_memory=function(c.c_int, 5),
    **pointers("read_state_part", "write_state_part"),
    call_on_device=function(c.c_int, 6),
    find_gpus=function(None, 4),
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
