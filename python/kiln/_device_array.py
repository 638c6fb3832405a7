"""Arrays in the memory of a GPU, which come and go through DLPack."""

from typing import Any, final

import numpy as np

from . import _native
from ._errors import UsageError

# DLPack's numbers.
_CPU, _CUDA, _CUDA_MANAGED = 1, 2, 13
_DEFAULT_STREAM = 1


@final
class DeviceArray:
    """A result on a GPU. `torch.from_dlpack`, `jax.dlpack.from_dlpack` and any entry take it without a copy."""

    __slots__ = ("_tensor",)

    def __init__(self, tensor: _native.DeviceTensor) -> None:
        self._tensor = tensor

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._tensor.shape)

    @property
    def dtype(self) -> str:
        """As a model spells it: "f32"."""
        return self._tensor.dtype

    @property
    def device(self) -> str:
        return f"cuda:{self._tensor.gpu}"

    def numpy(self) -> Any:
        """A copy on the host, as a call with host arguments would have given it."""
        return self._tensor.to_numpy()

    def __repr__(self) -> str:
        return f"<kiln.DeviceArray {self.dtype}{list(self.shape) or ''} on {self.device}>"

    def __float__(self) -> float:
        return float(self.numpy())

    def __int__(self) -> int:
        return int(self.numpy())

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise ValueError(f"an array on {self.device} cannot reach NumPy without a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, self._tensor.gpu

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        del stream  # A call's results are complete when it returns, so no stream has to wait.
        if dl_device == (_CPU, 0) and copy is not False:
            return np.asarray(self).__dlpack__(max_version=max_version)
        return self._tensor.export().__dlpack__(max_version=max_version, dl_device=dl_device, copy=copy)


def gpu_of(value: Any) -> int | None:
    """The ordinal of the GPU that holds the whole of an array."""
    try:
        kind, ordinal = value.__dlpack_device__()
    except (BufferError, ValueError):  # As for an array that is spread over several.
        return None
    return int(ordinal) if kind in (_CUDA, _CUDA_MANAGED) else None


def export(value: Any, name: str) -> Any:
    """A DLPack capsule, whose elements are ready for the default stream."""
    try:
        if hasattr(value, "detach"):  # PyTorch exports no tensor that has a gradient.
            value = value.detach().contiguous()
        try:
            return value.__dlpack__(stream=_DEFAULT_STREAM, max_version=(1, 0))
        except TypeError:  # The producer is older than that keyword.
            return value.__dlpack__(stream=_DEFAULT_STREAM)
    except (TypeError, BufferError, RuntimeError) as error:
        raise UsageError(f"{name}: {error}") from error
