import json
import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory: pytest.TempPathFactory) -> None:
    os.environ["KILN_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("KILN_CACHE_SIZE", None)


@pytest.fixture(scope="session")
def build_folder() -> Path:
    return Path(os.environ["KILN_BUILD_FOLDER"])


@pytest.fixture(scope="session")
def samples() -> Path:
    return Path(__file__).parents[2] / "samples"


@pytest.fixture(scope="session")
def on_gpus(build_folder: Path) -> dict[str, str]:
    """The environment in which a process finds the stand-in for NVIDIA's driver."""
    doctor = json.loads(subprocess.check_output([build_folder / "bin/kiln", "doctor", "--json"]))
    if "cuda" not in doctor["targets"]:
        pytest.skip("needs NVRTC")
    return {"LD_LIBRARY_PATH": str(build_folder / "tests/standin")}
