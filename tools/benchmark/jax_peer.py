"""Runs a workload's twin in JAX, compiled for its shapes."""

import os

import jax
import jax.numpy as jnp
from peer_process import Call, serve
from workloads import Arrays, Tensor, Tensors, Twin, Variant, Workload

State = tuple[Tensors, Tensors, Tensor]  # Of training: the weights, their moments and the step number.

# XLA makes one kernel of a whole loop only when its step is small. The variant jax-fused raises that limit.
FUSION_FLAG = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000"


def adam(gradient: Tensor, moments: list[Tensor], step: Tensor) -> tuple[Tensor, list[Tensor]]:
    first = 0.9 * moments[0] + 0.1 * gradient
    second = 0.999 * moments[1] + 0.001 * gradient**2
    return first / (1 - 0.9**step) / (jnp.sqrt(second) / jnp.sqrt(1 - 0.999**step) + 1e-8), [first, second]


def momentum(gradient: Tensor, moments: list[Tensor], _: Tensor) -> tuple[Tensor, list[Tensor]]:
    velocity = 0.9 * moments[0] + gradient
    return velocity, [velocity]


def prepare_training(workload: Workload, twin: Twin, inputs: Tensors, weights: Tensors) -> Call:
    rule, moment_count = (adam, 2) if workload.optimizer == "adam" else (momentum, 1)

    def train(state: State, inputs: Tensors) -> tuple[Tensor, State]:
        weights, moments, step = state
        cost, gradients = jax.value_and_grad(twin)(weights, **inputs)
        for name, gradient in gradients.items():
            direction, moments[name] = rule(gradient, moments[name], step)
            weights[name] -= workload.learning_rate * direction
        return cost, (weights, moments, step + 1)

    moments = {name: [jnp.zeros_like(value) for _ in range(moment_count)] for name, value in weights.items()}
    state = weights, moments, jnp.float32(1)
    compiled = jax.jit(train, donate_argnums=0)

    def call() -> tuple[list[Tensor], Tensors]:
        nonlocal state
        cost, state = jax.block_until_ready(compiled(state, inputs))
        return [cost], state[0]

    return call


def prepare_evaluation(workload: Workload, twin: Twin, inputs: Tensors, weights: Tensors) -> Call:
    def evaluate(arguments: Tensors) -> list[Tensor]:
        if not workload.gradients:
            return [twin(**arguments)]
        varied = {name: arguments[name] for name in workload.gradients}
        cost, gradients = jax.value_and_grad(lambda varied: twin(**arguments | varied))(varied)
        return [cost, *(gradients[name] for name in workload.gradients)]

    arguments = inputs | {"weights": weights} if weights else inputs
    compiled = jax.jit(evaluate)
    return lambda: (jax.block_until_ready(compiled(arguments)), {})


def prepare_call(workload: Workload, variant: Variant, inputs: Tensors, weights: Arrays) -> Call:
    prepare_kind = prepare_training if workload.optimizer else prepare_evaluation
    return prepare_kind(workload, workload.twins[variant], inputs, jax.device_put(weights))


def choose_precision(inputs: Arrays) -> None:
    jax.config.update("jax_enable_x64", any(value.dtype == "float64" for value in inputs.values()))


def prepare(workload: Workload, variant: Variant, inputs: Arrays, weights: Arrays) -> Call:
    if variant == "jax-fused":
        os.environ["XLA_FLAGS"] = FUSION_FLAG
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    choose_precision(inputs)
    return prepare_call(workload, variant, jax.device_put(inputs), weights)


if __name__ == "__main__":
    serve(prepare)
