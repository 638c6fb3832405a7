"""The workloads in JAX, tuned by hand and compiled for their shapes."""

import math
import os
from collections.abc import Callable
from functools import partial

import formulas
import jax
import jax.numpy as jnp
from formulas import Tensor, Tensors
from jax import lax, nn
from peer_process import Call, serve
from workloads import Arrays, Workload

Pair = tuple[Tensor, Tensor]
Formula = Callable[..., Tensor]
State = tuple[Tensors, Tensors, Tensor]  # Of training: the weights, their moments and the step number.

# XLA makes one kernel of a whole loop only when its step is small. These run faster with that limit raised.
FUSED_LOOPS = {"lstm_grad", "long_rnn", "psi2_grad", "hmm_grad", "kalman_grad"}
FUSION_FLAG = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000"

# Where this is used, computing a step again is faster than storing its intermediates.
recomputed = partial(jax.checkpoint, prevent_cse=False)


def dense(weights: Tensors, layer: str, x: Tensor) -> Tensor:
    return x @ weights[f"{layer}.W"] + weights[f"{layer}.b"]


def layer_norm(x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return (x - x.mean(1, keepdims=True)) * lax.rsqrt(x.var(1, keepdims=True) + 1e-5) * scale + bias


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return -jnp.take_along_axis(nn.log_softmax(logits), labels[:, None], axis=1).mean()


def softmax_norm(x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return nn.softmax(layer_norm(x, scale, bias))


def mlp_train(weights: Tensors, x: Tensor, labels: Tensor) -> Tensor:
    for layer in "fc1", "fc2":
        x = nn.relu(dense(weights, layer, x))
    return cross_entropy(dense(weights, "fc3", x), labels)


def conv_train(weights: Tensors, x: Tensor, labels: Tensor) -> Tensor:
    x = jnp.moveaxis(x, 1, -1)  # Channels last is the faster layout on a CPU.
    layouts = ("NHWC", "OIHW", "NHWC")
    for layer in "conv1", "conv2":
        x = lax.conv_general_dilated(x, weights[f"{layer}.W"], (1, 1), "SAME", dimension_numbers=layouts)
        batch, height, width, channels = x.shape
        pooled = x.reshape(batch, height // 2, 2, width // 2, 2, channels).max((2, 4))
        x = nn.relu(pooled + weights[f"{layer}.b"])
    return cross_entropy(dense(weights, "fc", jnp.moveaxis(x, -1, 1).reshape(len(x), -1)), labels)


def attention(weights: Tensors, x: Tensor) -> Tensor:
    normed = layer_norm(x, weights["norm1.scale"], weights["norm1.bias"])
    q, k, v = dense(weights, "qkv", normed).reshape(len(x), 3, 4, -1).transpose(1, 2, 0, 3)
    mixed = nn.softmax(q @ k.mT * q.shape[-1] ** -0.5) @ v
    x += dense(weights, "proj", mixed.swapaxes(0, 1).reshape(x.shape))
    wide = dense(weights, "up", layer_norm(x, weights["norm2.scale"], weights["norm2.bias"]))
    return x + dense(weights, "down", 0.5 * wide * (1 + lax.erf(wide * 0.5**0.5)))


def lstm_grad(xs: Tensor, target: Tensor, Wx: Tensor, Wh: Tensor, b: Tensor) -> Tensor:
    def step(state: Pair, drive: Tensor) -> tuple[Pair, Tensor]:
        h, c = state
        i, f, g, o = jnp.split(drive + h @ Wh, 4, axis=1)
        c = nn.sigmoid(f) * c + nn.sigmoid(i) * jnp.tanh(g)
        h = nn.sigmoid(o) * jnp.tanh(c)
        return (h, c), h

    blank = jnp.zeros(target.shape[1:])
    _, hs = lax.scan(step, (blank, blank), xs @ Wx + b)
    return jnp.square(hs - target).mean()


def long_rnn(xs: Tensor, ys: Tensor, Wx: Tensor, Wh: Tensor, w: Tensor) -> Tensor:
    def step(state: Pair, sample: Pair) -> tuple[Pair, None]:
        (h, total), (x, y) = state, sample
        h = jnp.tanh(x @ Wx + h @ Wh)
        return (h, total + jnp.square(h @ w - y).sum()), None

    steps, batch = ys.shape
    length = formulas.segment_steps(steps)
    segments = tuple(data.reshape(-1, length, *data.shape[1:]) for data in (xs, ys))
    (_, total), _ = lax.scan(recomputed(partial(lax.scan, step)), (jnp.zeros((batch, len(w))), 0.0), segments)
    return total / steps


def psi2_grad(means: Tensor, variances: Tensor, Z: Tensor, lengths: Tensor) -> Tensor:
    lengths2 = lengths**2

    def step(total: Tensor, point: Pair) -> tuple[Tensor, None]:
        return total + formulas.psi2_term(jnp, *point, Z, lengths2), None

    total, _ = lax.scan(recomputed(step), jnp.zeros((len(Z), len(Z))), (means, variances))
    return formulas.psi2_cost(jnp, total, Z, lengths2)


def hmm_grad(ys: Tensor, logits: Tensor, means: Tensor) -> Tensor:
    transition = nn.log_softmax(logits)

    def step(alpha: Tensor, emission: Tensor) -> tuple[Tensor, None]:
        return emission + nn.logsumexp(alpha[:, None] + transition, axis=0), None

    alpha, _ = lax.scan(step, jnp.zeros_like(means), formulas.hmm_emissions(ys, means))
    return -nn.logsumexp(alpha)


def unrolled_cholesky(S: Tensor) -> list[list[Tensor]]:
    """The factor's rows, as scalars. A call to LAPACK would keep XLA from fusing the loop around it."""
    L: list[list[Tensor]] = []
    for i in range(len(S)):
        row = unrolled_solve(L, S[i])
        L.append([*row, jnp.sqrt(S[i, i] - sum(entry * entry for entry in row))])
    return L


def unrolled_solve(L: list[list[Tensor]], b: Tensor) -> list[Tensor]:
    x: list[Tensor] = []
    for i, row in enumerate(L):
        x.append((b[i] - sum(row[j] * x[j] for j in range(i))) / row[i])
    return x


def kalman_grad(ys: Tensor, A: Tensor, C: Tensor, q: Tensor, r: Tensor) -> Tensor:
    Q, R = jnp.diag(q), jnp.diag(r)

    def step(belief: Pair, y: Tensor) -> tuple[Pair, Tensor]:
        m, P = A @ belief[0], A @ belief[1] @ A.T + Q
        CP = C @ P
        L = unrolled_cholesky(CP @ C.T + R)
        z, G = (jnp.stack(unrolled_solve(L, b)) for b in (y - C @ m, CP))
        cost = 0.5 * (z * z).sum() + jnp.log(math.prod(row[-1] for row in L))
        return (m + G.T @ z, P - G.T @ G), cost

    _, costs = lax.scan(recomputed(step), (jnp.zeros_like(q), jnp.eye(len(q))), ys)
    return costs.sum()


def ode_grad(observed: Tensor, rates: Tensor, start: Tensor) -> Tensor:
    """Works on pairs of scalars, which XLA runs faster than vectors of two."""
    dt = 0.002
    birth, predation, growth, death = rates

    def slope(prey: Tensor, predators: Tensor) -> Pair:
        return prey * (birth - predation * predators), predators * (growth * prey - death)

    def moved(y: Pair, by: Pair, time: float) -> Pair:
        return y[0] + time * by[0], y[1] + time * by[1]

    def step(y: Pair, _: None) -> tuple[Pair, Pair]:
        k = [slope(*y)]
        for time in dt / 2, dt / 2, dt:
            k.append(slope(*moved(y, k[-1], time)))
        prey, predators = (k1 + 2 * k2 + 2 * k3 + k4 for k1, k2, k3, k4 in zip(*k, strict=True))
        y = moved(y, (prey, predators), dt / 6)
        return y, y

    _, path = lax.scan(recomputed(step), tuple(start), length=len(observed))
    return jnp.square(jnp.stack(path, axis=1) - observed).sum()


def garch_grad(returns: Tensor, theta: Tensor) -> Tensor:
    """Keeps only the recurrence in the loop, so that the rest works on whole vectors."""
    mu, omega, alpha, beta = theta
    shocks = jnp.square(returns - mu)
    _, variances = lax.scan(lambda last, drive: (drive + beta * last, last), 1.0, omega + alpha * shocks)
    return 0.5 * (jnp.log(variances) + shocks / variances).sum()


FORMULAS: dict[str, Formula] = {
    "elementwise": partial(formulas.elementwise, jnp),
    "softmax_norm": softmax_norm,
    "matmul": formulas.matmul,
    "mlp_train": mlp_train,
    "conv_train": conv_train,
    "attention": attention,
    "logreg_grad": partial(formulas.logreg_cost, jnp, nn),
    "lstm_grad": lstm_grad,
    "long_rnn": long_rnn,
    "psi2_grad": psi2_grad,
    "hmm_grad": hmm_grad,
    "kalman_grad": kalman_grad,
    "ode_grad": ode_grad,
    "garch_grad": garch_grad,
}


def adam(gradient: Tensor, moments: list[Tensor], step: Tensor) -> tuple[Tensor, list[Tensor]]:
    first = 0.9 * moments[0] + 0.1 * gradient
    second = 0.999 * moments[1] + 0.001 * gradient**2
    return first / (1 - 0.9**step) / (jnp.sqrt(second) / jnp.sqrt(1 - 0.999**step) + 1e-8), [first, second]


def momentum(gradient: Tensor, moments: list[Tensor], _: Tensor) -> tuple[Tensor, list[Tensor]]:
    velocity = 0.9 * moments[0] + gradient
    return velocity, [velocity]


def prepare_training(workload: Workload, formula: Formula, inputs: Tensors, weights: Tensors) -> Call:
    rule, moment_count = (adam, 2) if workload.optimizer == "adam" else (momentum, 1)

    def train(state: State, inputs: Tensors) -> tuple[Tensor, State]:
        weights, moments, step = state
        cost, gradients = jax.value_and_grad(formula)(weights, **inputs)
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


def prepare_evaluation(workload: Workload, formula: Formula, inputs: Tensors, weights: Tensors) -> Call:
    def evaluate(arguments: Tensors) -> list[Tensor]:
        if not workload.gradients:
            return [formula(**arguments)]
        varied = {name: arguments[name] for name in workload.gradients}
        cost, gradients = jax.value_and_grad(lambda varied: formula(**arguments | varied))(varied)
        return [cost, *(gradients[name] for name in workload.gradients)]

    arguments = inputs | {"weights": weights} if weights else inputs
    compiled = jax.jit(evaluate)
    return lambda: (jax.block_until_ready(compiled(arguments)), {})


def prepare(workload: Workload, inputs: Arrays, weights: Arrays) -> Call:
    if workload.name in FUSED_LOOPS:
        os.environ["XLA_FLAGS"] = FUSION_FLAG
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.config.update("jax_enable_x64", any(value.dtype == "float64" for value in inputs.values()))
    prepare_call = prepare_training if workload.optimizer else prepare_evaluation
    return prepare_call(workload, FORMULAS[workload.name], jax.device_put(inputs), jax.device_put(weights))


if __name__ == "__main__":
    serve(prepare)
