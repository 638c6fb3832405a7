"""The gradient of an LSTM."""

from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.data import matrix, noise
from workloads.common.libraries import functional, jax, jnp, lax, torch


def make_inputs(rng: Generator, steps: int) -> Arrays:
    return {
        "xs": noise(rng, steps, 32, 64),
        "target": noise(rng, steps, 32, 128, spread=0.5),
        "Wx": matrix(rng, 64, 512),
        "Wh": matrix(rng, 128, 512),
        "b": noise(rng, 512, spread=0.1),
    }


def with_jax(xs: Tensor, target: Tensor, Wx: Tensor, Wh: Tensor, b: Tensor) -> Tensor:
    def step(state: Pair, drive: Tensor) -> tuple[Pair, Tensor]:
        h, c = state
        i, f, g, o = jnp.split(drive + h @ Wh, 4, axis=1)
        c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        h = jax.nn.sigmoid(o) * jnp.tanh(c)
        return (h, c), h

    blank = jnp.zeros(target.shape[1:])
    _, hs = lax.scan(step, (blank, blank), xs @ Wx + b)
    return jnp.square(hs - target).mean()


def with_torch(xs: Tensor, target: Tensor, Wx: Tensor, Wh: Tensor, b: Tensor) -> Tensor:
    """Calls the kernel behind nn.LSTM, which takes its matrices transposed, and two biases."""
    blank = torch.zeros_like(target[:1])
    hs, _, _ = torch.lstm(
        xs,
        hx=(blank, blank),
        params=(Wx.T.contiguous(), Wh.T.contiguous(), b, torch.zeros_like(b)),
        has_biases=True,
        num_layers=1,
        dropout=0.0,
        train=True,
        bidirectional=False,
        batch_first=False,
    )
    return functional.mse_loss(hs, target)


WORKLOAD = Workload(
    __file__,
    size=200,
    make_inputs=make_inputs,
    twins={"jax-fused": with_jax, "torch": with_torch},
    gradients=("Wx", "Wh", "b"),
)
