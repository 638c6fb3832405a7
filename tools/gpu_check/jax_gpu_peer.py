"""The benchmark's JAX peer on a GPU. All data stays there, and nothing is rounded to TF32."""

import os

import jax
from jax_peer import choose_precision, prepare_call
from peer_process import Call, serve
from workloads import Arrays, Variant, Workload


def prepare(workload: Workload, variant: Variant, inputs: Arrays, weights: Arrays) -> Call:
    choose_precision(inputs)
    return prepare_call(workload, variant, jax.device_put(inputs), weights)


if __name__ == "__main__":
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Other peers share the GPU.
    jax.config.update("jax_platforms", "cuda")
    jax.config.update("jax_default_matmul_precision", "highest")
    serve(prepare)
