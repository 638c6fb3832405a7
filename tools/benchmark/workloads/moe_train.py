"""One Adam step of a sparse mixture of experts, with top-2 routing and a capacity."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Tensors, Workload
from workloads.common.data import matrix, noise
from workloads.common.libraries import jax, jnp, lax

WIDTH, HIDDEN, EXPERTS, CHOICES = 128, 256, 8, 2


def make_inputs(rng: Generator, tokens: int) -> Arrays:
    tokens = max(tokens, 4)  # With fewer, an expert has no capacity.
    return {
        "x": noise(rng, tokens, WIDTH) + noise(rng, WIDTH, spread=0.2),
        "target": noise(rng, tokens, WIDTH),
    }


def make_weights(rng: Generator) -> Arrays:
    return {
        "gain": 1 + noise(rng, WIDTH, spread=0.1),
        "router": matrix(rng, WIDTH, EXPERTS),
        "w_gate": noise(rng, EXPERTS, WIDTH, HIDDEN, spread=WIDTH**-0.5),
        "w_up": noise(rng, EXPERTS, WIDTH, HIDDEN, spread=WIDTH**-0.5),
        "w_down": noise(rng, EXPERTS, HIDDEN, WIDTH, spread=HIDDEN**-0.5),
    }


def with_jax(weights: Tensors, x: Tensor, target: Tensor) -> Tensor:
    """Scatters the tokens' numbers and gathers the rows. An empty place holds token 0, and is never read."""
    capacity = 5 * CHOICES * len(x) // (4 * EXPERTS)
    h = weights["gain"] * x * lax.rsqrt((x * x).mean(1, keepdims=True) + 1e-6)
    probs = jax.nn.softmax(h @ weights["router"])
    gates, expert = lax.top_k(probs, CHOICES)

    chosen = jax.nn.one_hot(expert.ravel(), EXPERTS, dtype=jnp.int32)
    place = ((chosen.cumsum(0) * chosen).sum(1) - 1).reshape(-1, CHOICES)
    kept, slot, slots = place < capacity, expert * capacity + place, EXPERTS * capacity
    numbers = np.arange(len(x))[:, None]
    token = jnp.zeros(slots, jnp.int32).at[jnp.where(kept, slot, slots)].set(numbers, mode="drop")
    queues = h.at[token].get(mode="promise_in_bounds").reshape(EXPERTS, capacity, WIDTH)

    hidden = jax.nn.silu(queues @ weights["w_gate"]) * (queues @ weights["w_up"])
    answers = (hidden @ weights["w_down"]).reshape(-1, WIDTH)
    gates = jnp.where(kept, gates / gates.sum(1, keepdims=True), 0)
    picked = answers.at[jnp.where(kept, slot, 0).T].get(mode="promise_in_bounds")
    y = x + sum(gates[:, k, None] * picked[k] for k in range(CHOICES))
    return ((y - target) ** 2).mean() + 0.01 * EXPERTS * (chosen.mean(0) * probs.mean(0)).sum()


WORKLOAD = Workload(
    __file__,
    size=768,
    make_inputs=make_inputs,
    make_weights=make_weights,
    twins={"jax": with_jax},
    optimizer="adam",
    learning_rate=1e-4,
)
