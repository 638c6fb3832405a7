"""Hand tracking: the Jacobian of a skinned mesh's errors by the pose of its bones."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax

BONES, VERTICES, POSE = 22, 10_000, 26


def make_inputs(rng: Generator, count: int) -> Arrays:
    parents = np.array([-1, *(0 if bone % 4 == 1 else bone - 1 for bone in range(1, BONES - 1)), 0])
    rest = np.tile(np.eye(4), (BONES, 1, 1))
    rest[:, :3, :3] = np.linalg.qr(rng.normal(size=(BONES, 3, 3)))[0]
    rest[:, :3, 3] = rng.normal(0, 0.03, (BONES, 3))
    absolute = [rest[0]]
    for bone in range(1, BONES):
        absolute.append(absolute[parents[bone]] @ rest[bone])
    return {
        "parents": parents,
        "rest": rest,
        "unbind": np.linalg.inv(absolute),
        "vertices": np.c_[rng.normal(0, 0.05, (VERTICES, 3)), np.ones(VERTICES)],
        "weights": rng.dirichlet(np.full(BONES, 0.2), VERTICES),
        "matched": rng.integers(VERTICES, size=count),
        "points": rng.normal(0, 0.05, (count, 3)),
        "theta": rng.normal(0, 0.4, POSE),
    }


def times(a: Tensor, b: Tensor) -> Tensor:
    return (a[..., None] * b[..., None, :, :]).sum(-2)


def with_jax(
    parents: Tensor,
    rest: Tensor,
    unbind: Tensor,
    vertices: Tensor,
    weights: Tensor,
    matched: Tensor,
    points: Tensor,
    theta: Tensor,
) -> Tensor:
    """The weights sum to 1, so the global pose folds into the bones, and all the tangents are one product."""

    def bones(theta: Tensor) -> Tensor:
        fingers = theta[6:].reshape(5, 4)
        flexion = jnp.pad(jnp.pad(fingers[:, np.array([0, 2, 3])], ((0, 0), (1, 0))).ravel(), 1)
        spread = jnp.pad(jnp.pad(fingers[:, 1:2], ((0, 0), (1, 2))).ravel(), 1)
        c, s, C, S, o = jnp.cos(flexion), jnp.sin(flexion), jnp.cos(spread), jnp.sin(spread), jnp.zeros(BONES)
        joints = jnp.stack([C, -S * c, S * s, o, S, C * c, -C * s, o, o, s, c, o, o, o, o, o + 1], 1)
        relative = times(rest, joints.reshape(-1, 4, 4))
        angle = jnp.linalg.norm(theta[:3])
        K = jnp.cross(jnp.eye(3), theta[:3] / angle)
        rotation = jnp.eye(3) + jnp.sin(angle) * K + (1 - jnp.cos(angle)) * times(K, K)
        pose = jnp.concatenate([rotation, theta[3:6, None]], 1)

        def place(bone: Tensor, absolute: Tensor) -> Tensor:
            """The last row is the root's parent."""
            placed = times(absolute[parents[bone]], relative[bone])
            return absolute.at[bone].set(placed, mode="promise_in_bounds")

        absolute = lax.fori_loop(0, BONES, place, jnp.broadcast_to(pose, (BONES + 1, 3, 4)))
        return -times(absolute[:-1], unbind).swapaxes(1, 2)

    w, x = (table.at[matched].get(mode="promise_in_bounds") for table in (weights, vertices))
    skin = (w[:, :, None] * x[:, None]).reshape(len(w), -1)
    return (skin @ jax.jacfwd(bones)(theta).reshape(4 * BONES, -1)).reshape(-1, 3, POSE)


WORKLOAD = Workload(__file__, size=8000, make_inputs=make_inputs, twins={"jax-fused": with_jax})
