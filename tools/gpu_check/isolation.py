"""Runs a command that may crash or hang."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

DYING_SECONDS = 2  # A process that is stuck in the driver cannot be killed, and is left behind.


@dataclass
class Ending:
    problem: str | None
    output: str


def run_isolated(words: Sequence[object], timeout: float) -> Ending:
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen(
            list(map(str, words)), stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
        try:
            problem = describe_status(process.wait(timeout))
        except subprocess.TimeoutExpired:
            problem = f"it had not finished after {timeout:.3g} s"
        finally:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGKILL)
                process.wait(DYING_SECONDS)
        log.seek(0)
        return Ending(problem, log.read().strip())


def describe_status(status: int) -> str | None:
    if status < 0:
        return f"it crashed ({signal.strsignal(-status)})"
    return f"it ended with status {status}" if status else None
