"""The benchmark's PyTorch peer on a GPU. All data stays there, and nothing is rounded to TF32."""

import torch
import torch_peer
from peer_process import Call, serve
from workloads import Arrays, Tensor, Tensors, Variant, Workload


def prepare(workload: Workload, variant: Variant, inputs: Arrays, weights: Arrays) -> Call:
    compute = torch_peer.prepare(workload, variant, inputs, weights)

    def call() -> tuple[list[Tensor], Tensors]:
        results, _ = compute()
        torch.cuda.synchronize()
        return list(results), {}

    return call


if __name__ == "__main__":
    torch.backends.cudnn.allow_tf32 = False
    torch.set_default_device("cuda")
    serve(prepare, to_host=torch.Tensor.cpu)
