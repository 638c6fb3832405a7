"""The little of NVIDIA's driver that the check needs for itself."""

import ctypes as c
from functools import cache
from typing import Any

from numpy.typing import NDArray

CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76
NON_BLOCKING = 1


class DriverError(Exception):
    """A function of the driver failed."""


@cache
def driver() -> c.CDLL:
    library = c.CDLL("libcuda.so.1")
    if status := library.cuInit(0):
        raise DriverError(f"cuInit gave status {status}")
    return library


def call(function: str, *arguments: Any) -> None:
    if status := driver()[function](*arguments):
        raise DriverError(f"{function} gave status {status}")


def ask(kind: Any, function: str, *arguments: Any) -> Any:
    """What a function leaves in its first argument."""
    answer = kind()
    call(function, c.byref(answer), *arguments)
    return answer.value


def gpu_count() -> int:
    return int(ask(c.c_int, "cuDeviceGetCount"))


def describe_gpu(ordinal: int) -> str:
    device = ask(c.c_int, "cuDeviceGet", ordinal)
    name = ask(c.c_char * 256, "cuDeviceGetName", 256, device).decode()
    major, minor = (
        ask(c.c_int, "cuDeviceGetAttribute", a, device) for a in (CAPABILITY_MAJOR, CAPABILITY_MINOR)
    )
    return f"{name} (sm_{major}{minor}, {ask(c.c_size_t, 'cuDeviceTotalMem_v2', device) / 2**30:.0f} GiB)"


def cuda_version() -> str:
    version = ask(c.c_int, "cuDriverGetVersion")
    return f"{version // 1000}.{version % 1000 // 10}"


class Gpu:
    """A GPU's primary context, with a stream that waits for no other. They last as long as the process."""

    def __init__(self, ordinal: int) -> None:
        device = ask(c.c_int, "cuDeviceGet", ordinal)
        self._context = c.c_void_p(ask(c.c_void_p, "cuDevicePrimaryCtxRetain", device))
        self._enter()
        self.stream = c.c_void_p(ask(c.c_void_p, "cuStreamCreate", NON_BLOCKING))

    def free_and_total_bytes(self) -> tuple[int, int]:
        self._enter()
        free, total = c.c_size_t(), c.c_size_t()
        call("cuMemGetInfo_v2", c.byref(free), c.byref(total))
        return free.value, total.value

    def allocate(self, size: int) -> int:
        self._enter()
        return int(ask(c.c_uint64, "cuMemAlloc_v2", c.c_size_t(size)))

    def upload(self, address: int, array: NDArray[Any]) -> None:
        self._queue("cuMemcpyHtoDAsync_v2", address, array.ctypes.data, array.nbytes)
        self.wait()

    def download(self, array: NDArray[Any], address: int) -> None:
        self._queue("cuMemcpyDtoHAsync_v2", array.ctypes.data, address, array.nbytes)
        self.wait()

    def queue_copy(self, to: int, source: int, size: int) -> None:
        self._queue("cuMemcpyDtoDAsync_v2", to, source, size)

    def queue_nans(self, address: int, size: int) -> None:
        self._enter()
        call("cuMemsetD8Async", c.c_uint64(address), c.c_ubyte(0xFF), c.c_size_t(size), self.stream)

    def wait(self) -> None:
        self._enter()
        call("cuStreamSynchronize", self.stream)

    def _enter(self) -> None:
        call("cuCtxSetCurrent", self._context)

    def _queue(self, function: str, to: int, source: int, size: int) -> None:
        self._enter()
        call(function, c.c_uint64(to), c.c_uint64(source), c.c_size_t(size), self.stream)


@cache
def gpu(ordinal: int) -> Gpu:
    return Gpu(ordinal)
