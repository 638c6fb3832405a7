"""One Adam step of proximal policy optimisation on a rollout, with generalised advantage estimation."""

import math

from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Tensors, Workload
from workloads.common import jax_layers
from workloads.common.data import dense_layers, noise
from workloads.common.libraries import jnp, lax

ENVIRONMENTS, OBSERVATIONS, ACTIONS = 64, 27, 8
GAMMA, LAMBDA, CLIP = 0.99, 0.95, 0.2
HALF_LOG_TAU = 0.5 * math.log(math.tau)


def make_inputs(rng: Generator, steps: int) -> Arrays:
    actions = noise(rng, steps, ENVIRONMENTS, ACTIONS)
    return {
        "observations": noise(rng, steps, ENVIRONMENTS, OBSERVATIONS),
        "actions": actions,
        "old_log_p": (-0.5 * actions**2 - HALF_LOG_TAU).sum(-1),
        "old_values": noise(rng, steps, ENVIRONMENTS, spread=0.5),
        "rewards": noise(rng, steps, ENVIRONMENTS, spread=0.3),
        "dones": rng.random((steps, ENVIRONMENTS)) < 0.01,
        "last_value": noise(rng, ENVIRONMENTS, spread=0.5),
    }


def make_weights(rng: Generator) -> Arrays:
    weights: Arrays = {"log_std": noise(rng, ACTIONS, spread=0.02)}
    for network, outputs in ("actor", ACTIONS), ("critic", 1):
        layers = dense_layers(rng, first=(OBSERVATIONS, 64), second=(64, 64), last=(64, outputs))
        weights |= {f"{network}.{name}": value for name, value in layers.items()}
    return weights | {name: 0.1 * weights[name] for name in ("actor.last.W", "actor.last.b")}


def advantages(rewards: Tensor, dones: Tensor, values: Tensor, last_value: Tensor) -> Tensor:
    def step(later: Tensor, terms: Pair) -> Pair:
        delta, decay = terms
        advantage = delta + decay * later
        return advantage, advantage

    alive = 1 - jnp.float32(dones)
    deltas = rewards + GAMMA * jnp.concatenate([values[1:], last_value[None]]) * alive - values
    return lax.scan(step, jnp.zeros_like(last_value), (deltas, GAMMA * LAMBDA * alive), reverse=True)[1]


def with_jax(
    weights: Tensors,
    observations: Tensor,
    actions: Tensor,
    old_log_p: Tensor,
    old_values: Tensor,
    rewards: Tensor,
    dones: Tensor,
    last_value: Tensor,
) -> Tensor:
    """Once the advantages are known, time and the environments are one axis."""

    def mlp(network: str) -> Tensor:
        h = observations.reshape(-1, OBSERVATIONS)
        for layer in "first", "second":
            h = jnp.tanh(jax_layers.dense(weights, f"{network}.{layer}", h))
        return jax_layers.dense(weights, f"{network}.last", h)

    advantage, old_values = advantages(rewards, dones, old_values, last_value).ravel(), old_values.ravel()
    returns, centred = advantage + old_values, advantage - advantage.mean()
    advantage = centred / (jnp.sqrt((centred**2).mean()) + 1e-8)

    z = (actions.reshape(-1, ACTIONS) - mlp("actor")) * jnp.exp(-weights["log_std"])
    offset = (weights["log_std"] + HALF_LOG_TAU).sum()
    ratio = jnp.exp(-0.5 * (z * z).sum(1) - offset - old_log_p.ravel())
    policy_loss = -jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - CLIP, 1 + CLIP) * advantage).mean()

    values = mlp("critic")[:, 0]
    clipped = old_values + jnp.clip(values - old_values, -CLIP, CLIP)
    value_loss = jnp.maximum((values - returns) ** 2, (clipped - returns) ** 2).mean()
    return policy_loss + 0.25 * value_loss - 0.01 * (offset + 0.5 * ACTIONS)


WORKLOAD = Workload(
    __file__,
    size=128,
    make_inputs=make_inputs,
    make_weights=make_weights,
    twins={"jax": with_jax},
    optimizer="adam",
    learning_rate=3e-4,
)
