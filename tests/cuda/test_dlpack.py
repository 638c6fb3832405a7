"""Arrays on a GPU go in and out through DLPack. A producer and a consumer of our own use the stand-in."""

import ctypes
import gc
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import kiln

BUILD = Path(os.environ["KILN_BUILD_FOLDER"])
if "cuda" not in json.loads(subprocess.check_output([BUILD / "bin/kiln", "doctor", "--json"]))["targets"]:
    pytest.skip("needs NVRTC", allow_module_level=True)

# Models find the driver that is loaded already.
DRIVER = ctypes.CDLL(str(BUILD / "tests/standin/libcuda.so.1"))
CUDA = 2
CODES = {"i": 0, "u": 1, "f": 2, "b": 6}
Handle = ctypes.c_void_p


def cuda(function: str, *arguments: Any) -> None:
    assert getattr(DRIVER, function)(*arguments) == 0


def made_by(function: str, *arguments: Any) -> Handle:
    cuda(function, ctypes.byref(handle := Handle()), *arguments)
    return handle


def live_allocations() -> int:
    """The first of the stand-in's counters."""

    class Counters(ctypes.Structure):
        _fields_ = (("numbers", ctypes.c_int64 * 64),)

    DRIVER.kiln_standin_get_counters.restype = Counters
    return int(DRIVER.kiln_standin_get_counters().numbers[0])


class Managed(ctypes.Structure):
    """DLPack's DLManagedTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.CFUNCTYPE(None, ctypes.c_void_p)),
    )


def python_api(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


new_capsule = python_api("PyCapsule_New", ctypes.py_object, Handle, ctypes.c_char_p, Handle)
capsule_pointer = python_api("PyCapsule_GetPointer", Handle, ctypes.py_object, ctypes.c_char_p)
rename_capsule = python_api("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)


def use_gpu(ordinal: int) -> Handle:
    """Makes it current, and gives a new stream."""
    cuda("cuInit", 0)
    cuda("cuCtxSetCurrent", made_by("cuDevicePrimaryCtxRetain", ordinal))
    return made_by("cuStreamCreate", 1)


class Produced:
    """A view of an array, whose upload is only queued, on a stream of its own."""

    def __init__(self, whole: np.ndarray, view: np.ndarray | None = None, gpu: int = 0) -> None:
        self.gpu, self.exports = gpu, 0
        self._stream = use_gpu(gpu)
        self._context = made_by("cuCtxGetCurrent").value
        memory = made_by("cuMemAlloc_v2", ctypes.c_size_t(max(whole.nbytes, 1)))
        cuda("cuMemcpyHtoDAsync_v2", memory, whole.ctypes, ctypes.c_size_t(whole.nbytes), self._stream)
        cuda("cuCtxSetCurrent", None)
        view = whole if view is None else view
        numbers = ctypes.c_int64 * view.ndim
        self._managed = Managed(
            data=memory,
            device_type=CUDA,
            device_id=gpu,
            ndim=view.ndim,
            code=CODES.get(view.dtype.kind, 5),
            bits=8 * view.itemsize,
            lanes=1,
            shape=numbers(*view.shape),
            strides=numbers(*(stride // view.itemsize for stride in view.strides)),
            byte_offset=view.ctypes.data - whole.ctypes.data,
            deleter=ctypes.CFUNCTYPE(None, Handle)(self._take_back),
        )

    def _take_back(self, _: int) -> None:
        self.exports -= 1

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, self.gpu

    def __dlpack__(self, *, stream: int | None = None) -> Any:
        if made_by("cuCtxGetCurrent").value != self._context:  # As PyTorch does.
            raise BufferError("its GPU is not the current one")
        event = made_by("cuEventCreate", 2)
        cuda("cuEventRecord", event, self._stream)
        cuda("cuStreamWaitEvent", Handle(stream), event, 0)
        self.exports += 1
        return new_capsule(ctypes.addressof(self._managed), b"dltensor", None)


class Consumed:
    """Takes an array as a framework does. Its copy to the host is only queued until `read`."""

    def __init__(self, array: Any) -> None:
        self._stream = use_gpu(array.__dlpack_device__()[1])
        capsule = array.__dlpack__(stream=self._stream.value)
        self.managed = managed = Managed.from_address(capsule_pointer(capsule, b"dltensor"))
        rename_capsule(capsule, b"used_dltensor")
        kind = next(kind for kind, code in CODES.items() if code == managed.code)
        self._host = np.empty(managed.shape[: managed.ndim], f"{kind}{managed.bits // 8}")
        assert (managed.device_type, managed.data % 256, managed.byte_offset) == (CUDA, 0, 0)
        size = ctypes.c_size_t(self._host.nbytes)
        cuda("cuMemcpyDtoHAsync_v2", self._host.ctypes, Handle(managed.data), size, self._stream)

    def release(self) -> None:
        self.managed.deleter(ctypes.addressof(self.managed))

    def read(self) -> np.ndarray:
        cuda("cuStreamSynchronize", self._stream)
        return self._host


SOURCE = """dim N
state calls: i64
export fn scale(x: f32[N, 3], by: f32[3], shift: f32 = 0.0) -> (y, total, large) {
  update calls += 1
  assert all(by >= 0), "negative"
  return x * by + shift, sum(x), x > 5
}
"""
X = np.arange(12, dtype=np.float32).reshape(4, 3)
BY = np.array([1, 2, 3], np.float32)


def open_model(**options: Any) -> kiln.Model:
    return kiln.compile(SOURCE, target="cuda", cuda_architectures=["compute_80"], **options)


@pytest.fixture(scope="module", autouse=True)
def private_cache(tmp_path_factory: pytest.TempPathFactory) -> None:
    os.environ["KILN_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def model() -> Iterator[kiln.Model]:
    yield open_model()
    DRIVER.kiln_standin_last_fault.restype = ctypes.c_char_p
    assert DRIVER.kiln_standin_last_fault() == b""


def test_an_argument_on_a_gpu_leaves_the_results_there(model: kiln.Model) -> None:
    x = Produced(X)
    y, total, large = model.scale(x, BY, shift=1)
    assert x.exports == 0
    assert (y.shape, y.dtype, y.device, total.shape) == ((4, 3), "f32", "cuda:0", ())
    np.testing.assert_array_equal(Consumed(y).read(), X * BY + 1)
    np.testing.assert_array_equal(Consumed(large).read(), X > 5)
    assert Consumed(total).read() == float(total) == 66
    np.testing.assert_array_equal(np.from_dlpack(y, device="cpu"), X * BY + 1)
    assert isinstance(model.scale(X, BY).y, np.ndarray)


def test_results_and_scalars_on_a_gpu_are_arguments(model: kiln.Model) -> None:
    y, total, _ = model.scale(X, Produced(BY))
    np.testing.assert_array_equal(model.scale(y, BY, total).y, X * BY * BY + 66)
    assert model.scale(Produced(X[:0]), BY).y.numpy().shape == (0, 3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_any_layout_and_dtype_gives_what_it_would_on_the_host(model: kiln.Model, dtype: type) -> None:
    whole = np.arange(36, dtype=dtype).reshape(6, 6)
    views = (
        whole.ravel()[1:13].reshape(4, 3),
        whole[:3].T,
        whole[::-1, ::2],
        np.broadcast_to(whole[0, :3], (2, 3)),
    )
    for view in views:
        np.testing.assert_array_equal(model.scale(Produced(whole, view), BY).y, view * BY)


def test_a_result_outlives_its_model_and_is_then_freed() -> None:
    x = Produced(X)
    gc.collect()
    before = live_allocations()
    consumed = Consumed(open_model().scale(x, BY).y)
    gc.collect()
    assert live_allocations() == before + 1
    consumed.release()
    assert live_allocations() == before
    np.testing.assert_array_equal(consumed.read(), X * BY)


def test_a_result_is_reused_only_when_its_consumer_has_finished(model: kiln.Model) -> None:
    x = Produced(X)
    consumed = Consumed(model.scale(x, BY).y)
    consumed.release()
    held = live_allocations()
    np.testing.assert_array_equal(model.scale(x, 2 * BY).y, 2 * X * BY)
    np.testing.assert_array_equal(consumed.read(), X * BY)
    assert live_allocations() == held
    model.release_workspace()
    assert live_allocations() <= held - 3


def test_a_refused_call_changes_nothing(model: kiln.Model) -> None:
    far = Produced(X, gpu=1)
    with pytest.raises(kiln.InputError, match="`x` of `scale` is on cuda:1"):
        model.scale(far, BY)
    with pytest.raises(kiln.InputError, match="negative"):
        model.scale(Produced(X), -BY)
    with pytest.raises(kiln.InputError, match=r"x: its shape is \[3\]"):
        model.scale(Produced(BY), BY)
    with pytest.raises(kiln.UsageError, match="x: it takes real numbers"):
        model.scale(Produced(X.astype(np.complex64)), BY)
    assert (far.exports, model.state["calls"]) == (0, 0)
    assert open_model(devices="cuda:1").scale(far, BY).y.device == "cuda:1"


def test_state_and_a_cpu_model_take_a_copy(model: kiln.Model) -> None:
    model.state["calls"] = Produced(np.array(7))
    assert model.state["calls"] == 7
    y = kiln.compile(SOURCE).scale(Produced(X), BY).y
    assert isinstance(y, np.ndarray)
    np.testing.assert_array_equal(y, X * BY)
