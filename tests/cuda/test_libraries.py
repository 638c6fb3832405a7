"""Which of NVIDIA's libraries `kiln doctor` finds."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import pytest

BUILD = Path(os.environ["KILN_BUILD_FOLDER"]).resolve()
STANDIN = BUILD / "tests/standin"


def doctor(kiln: Path, driver: int) -> Any:
    environment = os.environ | {"LD_LIBRARY_PATH": str(STANDIN), "KILN_STANDIN_DRIVER_VERSION": str(driver)}
    environment.pop("KILN_NVRTC", None)
    return json.loads(subprocess.check_output([kiln, "doctor", "--json"], env=environment))


def test_the_libraries_beside_the_driver_are_shown() -> None:
    found = doctor(BUILD / "bin/kiln", 13000)
    for name in "cublas", "cusolver", "cufft":
        assert Path(found[name]["path"]).parent == STANDIN


def test_an_older_driver_gets_the_older_libraries_of_the_programs_environment(tmp_path: Path) -> None:
    before = doctor(BUILD / "bin/kiln", 12040)
    if not before["nvrtc"].get("version", "").startswith("13") or before["cufft"]["found"]:
        pytest.skip("needs NVRTC 13, and no CUDA 12")
    assert "nvidia-cufft-cu12" in before["cufft"]["advice"]

    packages = tmp_path / "lib/python3.12/site-packages/nvidia"
    kiln = tmp_path / "bin/kiln"
    nvrtc = packages / "cuda_nvrtc/lib/libnvrtc.so.12"
    cufft = packages / "cufft/lib/libcufft.so.11"
    for link, target in (
        (kiln, BUILD / "bin/kiln"),
        (nvrtc, before["nvrtc"]["path"]),
        (cufft, STANDIN / "libcufft.so.12"),
    ):
        link.parent.mkdir(parents=True)
        link.symlink_to(target)
    older = doctor(kiln, 12040)
    assert (older["nvrtc"]["path"], older["cufft"]["path"]) == (str(nvrtc), str(cufft))
    assert doctor(kiln, 13000)["nvrtc"] == before["nvrtc"]
