"""The gradient of a narrow, two-layer LSTM whose weights are diagonal."""

from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax

LAYERS, WIDTH = 2, 14


def make_inputs(rng: Generator, steps: int) -> Arrays:
    return {
        "sequence": rng.integers(2, size=(steps, WIDTH)).astype(float),
        "start": rng.uniform(size=(2, LAYERS, WIDTH)),
        "gains": rng.uniform(size=(LAYERS, 4, WIDTH)),
        "biases": rng.uniform(size=(LAYERS, 4, WIDTH)),
        "extra": rng.uniform(size=(3, WIDTH)),
    }


def jax_layer(xs: Tensor, gains: Tensor, biases: Tensor, hidden: Tensor, cell: Tensor) -> Tensor:
    """Computes the gates that depend on the input alone outside the loop."""
    (w0, w1, w2, w3), (b0, b1, b2, b3) = gains, biases

    def step(state: Pair, gates: Pair) -> tuple[Pair, Tensor]:
        (hidden, cell), (forget, output) = state, gates
        cell = cell * forget + jax.nn.sigmoid(hidden * w1 + b1) * jnp.tanh(hidden * w3 + b3)
        hidden = output * jnp.tanh(cell)
        return (hidden, cell), hidden

    _, hiddens = lax.scan(step, (hidden, cell), (jax.nn.sigmoid(xs * w0 + b0), jax.nn.sigmoid(xs * w2 + b2)))
    return hiddens


def with_jax(sequence: Tensor, start: Tensor, gains: Tensor, biases: Tensor, extra: Tensor) -> Tensor:
    xs = sequence[:-1] * extra[0]
    for layer in zip(gains, biases, *start, strict=True):
        xs = jax_layer(xs, *layer)
    ys = xs * extra[1] + extra[2]
    return -(sequence[1:] * (ys - jnp.log(jnp.exp(ys).sum(1, keepdims=True) + 2))).mean()


WORKLOAD = Workload(
    __file__,
    size=4096,
    make_inputs=make_inputs,
    twins={"jax-fused": with_jax},
    gradients=("gains", "biases", "extra"),
)
