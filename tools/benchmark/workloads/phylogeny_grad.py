"""The gradient of a phylogenetic tree's likelihood by its branch lengths, through Felsenstein's pruning.

As libraries for phylogenetics do, the twin takes one eigensystem for all branches, and finds the gradient by
the transition matrices in a pass down the tree. It attaches that to the cost through a linear term whose
value is zero.
"""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.libraries import jnp, lax

LEAVES = 64


def make_inputs(rng: Generator, sites: int) -> Arrays:
    roots, children = list(range(LEAVES)), []
    for node in range(LEAVES, 2 * LEAVES - 1):
        children.append([roots.pop(rng.integers(len(roots))) for _ in range(2)])
        roots.append(node)
    frequencies, exchange = rng.dirichlet([20] * 4), np.triu(rng.uniform(0.5, 2, (4, 4)), 1)
    rates = (exchange + exchange.T) * frequencies
    return {
        "bases": rng.integers(4, size=(LEAVES, sites)),
        "children": np.array(children),
        "lengths": rng.uniform(0.02, 0.4, 2 * LEAVES - 2),
        "Q": rates - np.diag(rates.sum(1)),
        "frequencies": frequencies,
    }


def with_jax(bases: Tensor, children: Tensor, lengths: Tensor, Q: Tensor, frequencies: Tensor) -> Tensor:
    """Keeps the sites along the last axis."""

    def up(partial: Tensor, fork: tuple[Tensor, ...]) -> Pair:
        node, pair, Ps = fork
        both = (Ps[0] @ partial[pair[0]]) * (Ps[1] @ partial[pair[1]])
        scale = jnp.maximum(jnp.maximum(both[0], both[1]), jnp.maximum(both[2], both[3]))
        return lax.dynamic_update_index_in_dim(partial, both / scale, node, 0), scale

    def down(adjoints: Tensor, fork: tuple[Tensor, ...]) -> Pair:
        node, pair, Ps, scale = fork
        adjoint, below = adjoints[node - LEAVES] / scale, (partial[pair[0]], partial[pair[1]])
        sides = adjoint * (Ps[1] @ below[1]), adjoint * (Ps[0] @ below[0])
        for k in 0, 1:
            passed = Ps[k].T @ sides[k]
            slot = jnp.where(pair[k] < LEAVES, LEAVES - 1, pair[k] - LEAVES)  # Leaves share a spare one.
            adjoints = lax.dynamic_update_index_in_dim(adjoints, passed, slot, 0)
        return adjoints, jnp.stack([sides[k] @ below[k].T for k in (0, 1)])

    sites, root = bases.shape[1], jnp.sqrt(frequencies)
    w, V = jnp.linalg.eigh(root[:, None] * Q / root)
    P = ((V / root[:, None] * jnp.exp(lengths[:, None, None] * w)) @ (V.T * root))[children]
    nodes, fixed = jnp.arange(LEAVES, 2 * LEAVES - 1), lax.stop_gradient(P)
    tips = jnp.float64(bases[:, None] == jnp.arange(4)[:, None])
    partial = jnp.concatenate([tips, jnp.zeros((LEAVES - 1, 4, sites))])
    partial, scales = lax.scan(up, partial, (nodes, children, fixed))
    chances = frequencies @ partial[-1]
    adjoints = jnp.zeros((LEAVES, 4, sites)).at[LEAVES - 2].set(-frequencies[:, None] / chances)
    _, slope = lax.scan(down, adjoints, (nodes, children, fixed, scales), reverse=True)
    return -jnp.log(chances).sum() - jnp.log(scales).sum() + (slope * (P - fixed)).sum()


WORKLOAD = Workload(
    __file__,
    size=2000,
    make_inputs=make_inputs,
    twins={"jax": with_jax, "jax-fused": with_jax},
    gradients=("lengths",),
)
