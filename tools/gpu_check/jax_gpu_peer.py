"""The benchmark's JAX peer on a GPU, doing what a call of Kiln's does.

Weights stay on the GPU, but arguments come from the host and results return to it. Nothing is rounded to TF32.
"""

import os

import jax
from jax_peer import choose_precision, prepare_call
from peer_process import Call, serve
from workloads import Arrays, Tensor, Tensors, Variant, Workload


def prepare(workload: Workload, variant: Variant, inputs: Arrays, weights: Arrays) -> Call:
    choose_precision(inputs)
    compute = prepare_call(workload, variant, inputs, weights)

    def call() -> tuple[list[Tensor], Tensors]:
        return jax.device_get(compute()[0]), {}

    return call


if __name__ == "__main__":
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Other peers share the GPU.
    jax.config.update("jax_platforms", "cuda")
    jax.config.update("jax_default_matmul_precision", "highest")
    serve(prepare)
