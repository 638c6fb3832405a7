"""A supervised random walk: the gradient through a personalised PageRank, by what weighs its edges."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.jax_indexing import UNCHECKED, take
from workloads.common.jax_loops import recomputed
from workloads.common.libraries import jax, jnp, lax

RESTART, STEPS = 0.15, 20
DEGREE, FEATURES, HOMES, LINKS = 10, 8, 20, 200


def make_inputs(rng: Generator, nodes: int) -> Arrays:
    edges, fame = DEGREE * nodes, 1 + rng.pareto(2, nodes)
    source = np.r_[np.arange(nodes), rng.choice(nodes, edges - nodes, p=fame / fame.sum())]
    target = rng.choice(nodes, edges, p=fame / fame.sum())
    order, home = np.lexsort((source, target)), np.zeros(nodes)
    home[rng.choice(nodes, min(HOMES, nodes), replace=False)] = 1
    return {
        "source": source[order],
        "target": target[order],
        "features": rng.normal(size=(edges, FEATURES)),
        "home": home / home.sum(),
        "linked": rng.choice(nodes, LINKS),
        "others": rng.choice(nodes, LINKS),
        "weights": rng.normal(0, 0.4, FEATURES),
    }


def with_jax(
    source: Tensor,
    target: Tensor,
    features: Tensor,
    home: Tensor,
    linked: Tensor,
    others: Tensor,
    weights: Tensor,
) -> Tensor:
    """Indices have 32 bits and are unchecked, and the walk is normalised by node and not by edge."""
    source, target = source.astype(np.int32), target.astype(np.int32)
    strength, restart = jax.nn.sigmoid(features @ weights), RESTART * home
    share = (1 - RESTART) / jnp.zeros(len(home)).at[source].add(strength, **UNCHECKED)

    def step(rank: Tensor, _: None) -> tuple[Tensor, None]:
        flow = strength * take(rank * share, source)
        return restart.at[target].add(flow, indices_are_sorted=True, **UNCHECKED), None

    rank = len(home) * lax.scan(recomputed(step), home, length=STEPS)[0]
    return jax.nn.sigmoid(rank[others] - rank[linked][:, None]).mean() + 1e-3 * (weights**2).sum()


WORKLOAD = Workload(
    __file__, size=10_000, make_inputs=make_inputs, twins={"jax-fused": with_jax}, gradients=("weights",)
)
