"""Calls whose arguments and results are in the memory of GPUs. That is freed when the process ends."""

import ctypes as c
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from built_model import BuiltModel, Call, pointer_array
from cuda_driver import Gpu, gpu
from workloads import Arrays

BACKLOG = 100  # Passes over an argument. For a large one they take far longer than starting a call.


@dataclass
class Placed:
    array: Any
    gpu: Gpu | None  # None leaves it on the host.
    address: int


class DeviceCall(Call):
    """Each tensor is on the GPU that uses it, and the stream is that of the first such GPU."""

    def __init__(self, model: BuiltModel, name: str, values: Mapping[str, Any]) -> None:
        super().__init__(model, name, values)
        ordinals = [(c.c_int32 * len(tensors))() for tensors in (self._arguments, self._results)]
        model.functions.find_gpus(model.handle, self._entry, *ordinals)
        self._inputs = self._place(self._arguments, ordinals[0])
        self._outputs = self._place(self._results.values(), ordinals[1])
        self._gpu = next((each.gpu for each in self._inputs + self._outputs if each.gpu), gpu(0))
        self._pointers = [
            pointer_array(each.address for each in side) for side in (self._inputs, self._outputs)
        ]

    def run(self) -> None:
        model = self._model
        model.require(
            model.functions.call_on_device(
                model.handle, self._entry, self._dims, *self._pointers, self._gpu.stream
            )
        )

    def results(self) -> Arrays:
        for each in self._outputs:
            if each.gpu:
                each.gpu.download(each.array, each.address)
        return super().results()

    def _allocate(self, where: Gpu, array: Any) -> int:
        return where.allocate(array.nbytes)

    def _place(self, arrays: Iterable[Any], ordinals: Iterable[int]) -> list[Placed]:
        placed = []
        for array, ordinal in zip(arrays, ordinals, strict=True):
            if ordinal < 0 or array.size == 0:
                placed.append(Placed(array, None, array.ctypes.data))
            else:
                placed.append(Placed(array, gpu(ordinal), self._allocate(gpu(ordinal), array)))
                gpu(ordinal).upload(placed[-1].address, array)
        return placed


class AwkwardCall(DeviceCall):
    """Its tensors are aligned only to their elements, and its stream has yet to write the arguments."""

    def run(self) -> None:
        late = [each for each in self._inputs if each.gpu is self._gpu]
        copies = [self._gpu.allocate(each.array.nbytes) for each in late]
        for each, copy in zip(late, copies, strict=True):
            self._gpu.upload(copy, each.array)
        for each in late * BACKLOG:
            self._gpu.queue_nans(each.address, each.array.nbytes)
        for each, copy in zip(late, copies, strict=True):
            self._gpu.queue_copy(each.address, copy, each.array.nbytes)
        super().run()

    def _allocate(self, where: Gpu, array: Any) -> int:
        return where.allocate(array.nbytes + array.itemsize) + int(array.itemsize)
