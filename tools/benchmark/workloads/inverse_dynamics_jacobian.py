"""The Jacobian of a robot arm's torques at each knot of a trajectory, through Newton-Euler's recursion."""

import math

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax

JOINTS, GROUP = 7, 256

Vector = list[Tensor]  # Three arrays over the knots.
Vectors = tuple[Vector, ...]


def make_inputs(rng: Generator, knots: int) -> Arrays:
    t, speed = np.linspace(0, 10, knots)[:, None], rng.uniform(0.5, 2, JOINTS)
    phase, shape = speed * t + rng.uniform(0, 6, JOINTS), rng.normal(0, 0.1, (JOINTS, 3, 3))
    mounts = np.linalg.qr(rng.normal(size=(JOINTS, 3, 3)))[0]
    return {
        "path": np.stack([np.sin(phase), speed * np.cos(phase), -(speed**2) * np.sin(phase)], 1),
        "mounts": mounts * np.linalg.det(mounts)[:, None, None],
        "offsets": rng.normal(0, 0.2, (JOINTS, 3)),
        "masses": rng.uniform(1, 5, JOINTS),
        "centres": rng.normal(0, 0.05, (JOINTS, 3)),
        "inertias": shape @ shape.transpose(0, 2, 1) + 0.01 * np.eye(3),
    }


def cross(a: Vector, b: Vector) -> Vector:
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]


def add(*vectors: Vector) -> Vector:
    return [sum(parts[1:], parts[0]) for parts in zip(*vectors, strict=True)]


def times(A: Tensor, v: Vector) -> Vector:
    return [A[i, 0] * v[0] + A[i, 1] * v[1] + A[i, 2] * v[2] for i in range(3)]


def turn(c: Tensor, s: Tensor, v: Vector) -> Vector:
    return [c * v[0] - s * v[1], s * v[0] + c * v[1], v[2]]


def outward(motion: Vectors, link: tuple[Tensor, ...]) -> tuple[Vectors, Vectors]:
    (w, dw, a), (c, s, rate, acceleration, mount, offset, mass, centre, inertia) = motion, link
    a = add(a, cross(dw, offset), cross(w, cross(w, offset)))
    w, dw, a = (turn(c, -s, times(mount.T, v)) for v in (w, dw, a))
    w, dw = [w[0], w[1], w[2] + rate], add(dw, [w[1] * rate, -w[0] * rate, acceleration])
    force = [mass * v for v in add(a, cross(dw, centre), cross(w, cross(w, centre)))]
    return (w, dw, a), (force, add(times(inertia, dw), cross(w, times(inertia, w)), cross(centre, force)))


def inward(load: Vectors, link: tuple[Tensor, ...]) -> tuple[Vectors, Tensor]:
    (f, n), (c, s, mount, offset, force, moment) = load, link
    n, f = add(n, moment), times(mount, turn(c, s, add(f, force)))
    return (f, add(times(mount, turn(c, s, n)), cross(offset, f))), n[2]


def with_jax(
    path: Tensor, mounts: Tensor, offsets: Tensor, masses: Tensor, centres: Tensor, inertias: Tensor
) -> Tensor:
    def torques(knots: Tensor) -> Tensor:
        q, rate, acceleration = knots
        c, s, zero = jnp.cos(q), jnp.sin(q), [jnp.zeros_like(q[0])] * 3
        links = c, s, rate, acceleration, mounts, offsets, masses, centres, inertias
        _, loads = lax.scan(outward, (zero, zero, add(zero, [0, 0, 9.81])), links)
        return lax.scan(inward, (zero, zero), (c, s, mounts, offsets, *loads), reverse=True)[1]

    def jacobians(group: Tensor) -> Tensor:
        seeds = jnp.broadcast_to(jnp.eye(JOINTS)[..., None], (JOINTS, JOINTS, len(group)))
        _, pull_back = jax.vjp(torques, group.transpose(1, 2, 0))
        return jax.vmap(pull_back)(seeds)[0].transpose(3, 0, 1, 2)

    groups = path.reshape(-1, math.gcd(GROUP, len(path)), 3, JOINTS)
    return lax.map(jacobians, groups).reshape(-1, JOINTS, 3, JOINTS)


WORKLOAD = Workload(__file__, size=1024, make_inputs=make_inputs, twins={"jax": with_jax})
