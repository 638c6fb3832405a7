"""Runs a workload's twin in PyTorch: eagerly, or through torch.compile for the variant torch-compile."""

from collections.abc import Callable
from functools import partial

import torch
from peer_process import Call, serve
from workloads import Arrays, Tensor, Tensors, Variant, Workload

OPTIMIZERS = {"adam": torch.optim.Adam, "momentum": partial(torch.optim.SGD, momentum=0.9)}


def prepare_training(workload: Workload, forward: Callable[[], Tensor], weights: Tensors) -> Call:
    assert workload.optimizer
    trained = [weight.requires_grad_() for weight in weights.values()]
    optimizer = OPTIMIZERS[workload.optimizer](trained, lr=workload.learning_rate, fused=True)
    current = {name: weight.detach() for name, weight in weights.items()}

    def call() -> tuple[list[Tensor], Tensors]:
        optimizer.zero_grad()
        cost = forward()
        cost.backward()
        optimizer.step()
        return [cost.detach()], current

    return call


def prepare_evaluation(workload: Workload, forward: Callable[[], Tensor], inputs: Tensors) -> Call:
    varied = [inputs[name].requires_grad_() for name in workload.gradients]

    def call() -> tuple[list[Tensor], Tensors]:
        out = forward()
        if varied:
            for tensor in varied:
                tensor.grad = None
            out.backward()
        return [out.detach(), *(tensor.grad for tensor in varied)], {}

    return call


def prepare_tensors(workload: Workload, variant: Variant, inputs: Tensors, weights: Tensors) -> Call:
    twin = workload.twins[variant]
    if variant == "torch-compile":
        twin = torch.compile(twin)
    forward = partial(twin, weights, **inputs) if weights else partial(twin, **inputs)
    if workload.optimizer:
        return prepare_training(workload, forward, weights)
    return prepare_evaluation(workload, forward, inputs)


def to_tensors(arrays: Arrays) -> Tensors:
    return {name: torch.tensor(value) for name, value in arrays.items()}


def prepare(workload: Workload, variant: Variant, inputs: Arrays, weights: Arrays) -> Call:
    return prepare_tensors(workload, variant, to_tensors(inputs), to_tensors(weights))


if __name__ == "__main__":
    serve(prepare)
