"""An object detector's last stage: decode the best anchors, and suppress overlaps class by class."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.data import noise
from workloads.common.jax_indexing import take
from workloads.common.libraries import jax, jnp, lax

CLASSES, OBJECTS, STRIDES = 80, 60, (8, 16, 32)
CANDIDATES, DETECTIONS, MIN_SCORE, MAX_OVERLAP = 1000, 100, 0.05, 0.5


def make_inputs(rng: Generator, batch: int) -> Arrays:
    """Each object is seen by the anchors near its middle."""
    cells = [np.indices((640 // stride,) * 2).reshape(2, -1).T + 0.5 for stride in STRIDES]
    centres = np.concatenate(cells).astype(np.float32, order="C")
    strides = np.repeat(STRIDES, [len(level) for level in cells]).astype(np.float32)
    logits = noise(rng, batch, len(strides), CLASSES, spread=0.8) - 7
    offsets = noise(rng, batch, len(strides), 4, spread=0.15)
    for image in range(batch):
        middles, sizes = rng.uniform(40, 600, (OBJECTS, 2)), rng.uniform(30, 120, (OBJECTS, 2))
        for middle, size, kind in zip(middles, sizes, rng.integers(CLASSES, size=OBJECTS), strict=True):
            near = np.flatnonzero((abs(centres * strides[:, None] - middle) < 0.2 * size).all(1))
            stride = strides[near, None]
            logits[image, near, kind] = rng.normal(0, 1.5, len(near))
            offsets[image, near] = rng.normal(
                np.c_[middle / stride - centres[near], np.log(size / stride)], 0.13
            )
    return {"logits": logits, "offsets": offsets, "centres": centres, "strides": strides}


def suppress(table: Tensor) -> Tensor:
    """The table's rows are x1, y1, x2, y2, score, class and area."""

    def step(state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        n, best, scores, found = state
        box = lax.dynamic_index_in_dim(table, best, 1, keepdims=False)
        width, height = (
            jnp.maximum(jnp.minimum(box[k + 2], table[k + 2]) - jnp.maximum(box[k], table[k]), 0)
            for k in (0, 1)
        )
        shared = width * height
        is_covered = (table[5] == box[5]) & (shared / (box[6] + table[6] - shared) > MAX_OVERLAP)
        scores = jnp.where(is_covered, 0, scores)
        return n + 1, scores.argmax(), scores, lax.dynamic_update_index_in_dim(found, box[:6], n, 0)

    def is_going(state: tuple[Tensor, ...]) -> Tensor:
        n, best, scores, _ = state
        return (n < DETECTIONS) & (scores[best] >= MIN_SCORE)

    return lax.while_loop(is_going, step, (0, 0, table[4], jnp.zeros((DETECTIONS, 6))))[3]


def with_jax(logits: Tensor, offsets: Tensor, centres: Tensor, strides: Tensor) -> Tensor:
    def candidates(logit: Tensor, offset: Tensor) -> Tensor:
        best, index = lax.top_k(logit.max(1), CANDIDATES)
        offset, stride = take(offset, index).T, take(strides, index)
        middle, half = (take(centres, index).T + offset[:2]) * stride, jnp.exp(offset[2:]) * stride / 2
        is_best = take(logit, index) == best[:, None]
        classes = jnp.where(is_best, jnp.arange(CLASSES, dtype=jnp.float32), jnp.inf).min(1)
        rest = jnp.stack([jax.nn.sigmoid(best), classes, 4 * half[0] * half[1]])
        return jnp.concatenate([middle - half, middle + half, rest])

    return lax.map(suppress, jax.vmap(candidates)(logits, offsets))


WORKLOAD = Workload(__file__, size=8, make_inputs=make_inputs, twins={"jax-fused": with_jax})
