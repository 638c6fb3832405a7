"""Tries one case. check.py starts a process for each, since a fault on a GPU ends a process's use of CUDA."""

import ctypes as c
import re
import traceback
from argparse import ArgumentParser
from pathlib import Path

import abi
import kiln_trials
import trials
from built_model import ModelError
from comparison import Mismatch
from packed_case import PackedCase, unpack_files
from subject import Skipped, Subject

TRIALS = vars(trials) | vars(kiln_trials)


def loaded_libraries() -> dict[str, str]:
    """NVIDIA's, with their versions. Only the process knows which copies the model has found."""
    found = re.findall(
        r"(/.*/lib(cublas|cusolver|cufft)\.so\S*)$", Path("/proc/self/maps").read_text(), re.MULTILINE
    )
    versions = {}
    for path, name in set(found):
        parts = [c.c_int() for _ in ("major", "minor", "patch")]
        if get_property := getattr(c.CDLL(path), f"{name}GetProperty", None):
            for index, part in enumerate(parts):
                get_property(index, c.byref(part))
        versions[name] = ".".join(str(part.value) for part in parts)
    return versions


def try_all(subject: Subject) -> str:
    """Gives the verdict."""
    outcome = subject.outcome
    skipped = 0
    for trial in subject.case.trials:
        subject.begin(f"the trial `{trial}`")
        try:
            TRIALS[trial](subject)
        except Skipped as reason:
            outcome.notes.append(str(reason))
            skipped += 1
        except (Mismatch, ModelError) as problem:
            outcome.problems.append(f"in the trial `{trial}`: {problem}")
            if isinstance(problem, ModelError) and problem.status == abi.DEVICE_ERROR:
                outcome.is_fault = True
                break
        except Exception:  # noqa: BLE001
            outcome.problems.append(traceback.format_exc())
    return "FAILED" if outcome.problems else "skipped" if skipped == len(subject.case.trials) else "ok"


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path, help="its packed folder")
    parser.add_argument("scratch", type=Path, help="an empty folder, for its files and its outcome")
    parser.add_argument("--seconds", type=float, default=0)
    parser.add_argument("--sync-launches", action="store_true")
    options = parser.parse_args()
    unpack_files(options.case, options.scratch)
    subject = Subject(PackedCase.load(options.case), options.scratch, options.seconds, options.sync_launches)
    subject.outcome.verdict = try_all(subject)
    subject.outcome.libraries = loaded_libraries()
    subject.begin("ending")


if __name__ == "__main__":
    main()
