"""The benchmark's PyTorch peer on a GPU, doing what a call of Kiln's does.

Weights stay on the GPU, but arguments come from the host and results return to it. Nothing is rounded to TF32.
"""

import torch
from peer_process import Call, serve
from torch_peer import prepare_tensors, to_tensors
from workloads import Arrays, Tensor, Tensors, Variant, Workload


def prepare(workload: Workload, variant: Variant, input_arrays: Arrays, weight_arrays: Arrays) -> Call:
    on_host = {name: torch.from_numpy(value) for name, value in input_arrays.items()}
    inputs = to_tensors(input_arrays)
    compute = prepare_tensors(workload, variant, inputs, to_tensors(weight_arrays))

    def call() -> tuple[list[Tensor], Tensors]:
        for name, tensor in inputs.items():
            tensor.detach().copy_(on_host[name], non_blocking=True)
        results, _ = compute()
        return [result.cpu() for result in results], {}

    return call


if __name__ == "__main__":
    torch.backends.cudnn.allow_tf32 = False
    torch.set_default_device("cuda")
    serve(prepare)
