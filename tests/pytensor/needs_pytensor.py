"""A pytest plugin that tells CTest to skip a file, where the optional packages are missing."""

from importlib.util import find_spec

import pytest

SKIP_RETURN_CODE = 77


def pytest_configure() -> None:
    if missing := [name for name in ("pytensor", "pymc", "nutpie") if not find_spec(name)]:
        pytest.exit(f"needs {', '.join(missing)}, and so Python 3.12 or later", SKIP_RETURN_CODE)
