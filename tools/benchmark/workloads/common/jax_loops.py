"""Tuning for the gradients of JAX's loops."""

from collections.abc import Callable
from typing import Any

from workloads.common.libraries import jax


def recomputed(step: Callable[..., object]) -> Any:
    """For a step that is faster to compute again than to store the intermediates of."""
    return jax.checkpoint(step, prevent_cse=False)
