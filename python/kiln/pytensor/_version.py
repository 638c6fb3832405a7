"""Older versions of PyTensor give other meanings to the same Ops."""

import re

import pytensor

_LEAST = (3, 4)


def require_recent_pytensor() -> None:
    if tuple(map(int, re.findall(r"\d+", pytensor.__version__)[:2])) < _LEAST:
        raise ImportError(
            f"kiln.pytensor needs PyTensor {_LEAST[0]}.{_LEAST[1]} or later, and this is {pytensor.__version__}. "
            "That needs Python 3.12: under an older Python, pip installs an older PyTensor."
        )
