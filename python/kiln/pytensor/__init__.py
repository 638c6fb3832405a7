"""Importing this gives PyTensor the mode "KILN"."""

from ._version import require_recent_pytensor

require_recent_pytensor()

from .. import _pymc_hook
from ..graph.program import Program
from ._export import translate
from ._mode import KilnLinker, mode
from ._runner import FallbackWarning

_pymc_hook.install()

__all__ = ["FallbackWarning", "KilnLinker", "Program", "mode", "translate"]
