"""The peers' libraries, for the twins.

A workload's module holds the twins of both peers, but a process loads one peer at most, and the other may not
be installed. So each name here is None unless the process has already imported its library.
"""

import sys
from importlib import import_module
from typing import Any


def if_loaded(module: str) -> Any:
    library = module.partition(".")[0]
    return import_module(module) if library in sys.modules else None


jax = if_loaded("jax")
jnp = if_loaded("jax.numpy")
lax = if_loaded("jax.lax")

torch = if_loaded("torch")
functional = if_loaded("torch.nn.functional")
torch_checkpoint = if_loaded("torch.utils.checkpoint")
