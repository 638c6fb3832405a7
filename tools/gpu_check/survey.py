"""Prints the GPUs and their driver, as JSON. It has a process of its own, since a sick driver can hang."""

import json
import re
import sys
from pathlib import Path

from cuda_driver import DriverError, cuda_version, describe_gpu, gpu_count


def survey() -> dict[str, str]:
    if gpu_count() == 0:
        raise DriverError("the driver lists none")
    gpus = {f"cuda:{ordinal}": describe_gpu(ordinal) for ordinal in range(gpu_count())}
    release = re.search(r"libcuda\.so\.(\d+\.[\d.]+)", Path("/proc/self/maps").read_text())
    return gpus | {
        "driver": f"{release[1] if release else 'of an unknown release'}, for CUDA {cuda_version()}"
    }


if __name__ == "__main__":
    try:
        print(json.dumps(survey()))
    except (OSError, DriverError) as problem:
        sys.exit(str(problem))
