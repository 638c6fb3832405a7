#!/usr/bin/env python3
"""Checks the libraries in this folder on a GPU, times them beside JAX and PyTorch, and writes a report."""

import json
import math
import os
import platform
import shutil
import signal
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from check_report import Report, problems_of
from isolation import run_isolated
from outcome import Outcome
from packed_case import PackedCase
from peer_times import installed_peers, time_peers
from subject import OUTCOME_FILE
from workloads import PEERS, WORKLOAD_NAMES

HERE = Path(__file__).resolve().parent
UNAVAILABLE = 4  # As the `kiln` command exits without a device.
SPARE_SHARE = 0.02  # Of the time, for what overruns while it is being killed.
SURVEY_SECONDS = 60
SHARES_PER_CASE = 8  # Most cases take a small part of their share of the time, so one may take several.
SHARES_PER_WORKLOAD = 2


class Clock:
    def __init__(self, minutes: float) -> None:
        self._end = time.monotonic() + 60 * minutes * (1 - SPARE_SHARE)

    def left(self) -> float:
        return self._end - time.monotonic()

    def allowance(self, shares: int, waiting: int) -> float:
        """Seconds for one job that has so many shares, if each of those that wait has one."""
        return self.left() * shares / (shares + waiting)


def parse_options(names: list[str]) -> Namespace:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cases", nargs="+", choices=names, default=names, metavar="NAME", help="%(choices)s"
    )
    parser.add_argument(
        "--report", type=Path, default=HERE / time.strftime("report-%F-%H%M%S.md"), metavar="FILE"
    )
    parser.add_argument("--minutes", type=float, default=10, help="the most for everything (default: 10)")
    parser.add_argument("--timeout", type=float, default=60, help="the most seconds for a case (default: 60)")
    parser.add_argument("--seconds", type=float, default=0.3, help="how long to time each for; 0 only checks")
    parser.add_argument(
        "--sanitizer",
        choices=["memcheck", "racecheck", "initcheck", "synccheck"],
        help="run the cases under this tool of compute-sanitizer, and time nothing",
    )
    options = parser.parse_args()
    if not (0 < options.minutes < math.inf and options.timeout > 0 and options.seconds >= 0):
        parser.error("times must be positive numbers")
    if options.sanitizer and not shutil.which("compute-sanitizer"):
        parser.error("compute-sanitizer is not on PATH; it comes with the CUDA toolkit")
    options.seconds = 0 if options.sanitizer else options.seconds
    for folder in HERE, options.report.parent:
        if not os.access(folder, os.W_OK):
            parser.error(f"cannot write in {folder}")
    if options.report.is_dir():
        parser.error(f"{options.report} is a folder; name a file in it")
    return options


def run_case(name: str, options: Namespace, timeout: float, *flags: str) -> Outcome:
    # Calls of the driver are meant to fail in some cases.
    sanitizer = [
        "compute-sanitizer",
        "--tool",
        options.sanitizer,
        "--error-exitcode=1",
        "--report-api-errors=no",
    ]
    start = time.monotonic()
    # In this folder, since code may not run from the temporary one.
    with tempfile.TemporaryDirectory(dir=HERE, ignore_cleanup_errors=True) as scratch:
        words = [sys.executable, HERE / "run_case.py", HERE / "cases" / name, scratch, *flags]
        ending = run_isolated([*sanitizer, *words] if options.sanitizer else words, timeout)
        outcome = Outcome.load(Path(scratch, OUTCOME_FILE))
    outcome.seconds = time.monotonic() - start
    if ending.problem:
        outcome.verdict = "FAILED"
        outcome.problems.append(f"{outcome.activity}: {ending.problem}")
    if outcome.problems and ending.output:
        outcome.problems.append(ending.output)
    return outcome


def check_case(name: str, options: Namespace, timeout: float) -> Outcome:
    outcome = run_case(name, options, timeout, f"--seconds={options.seconds}")
    if outcome.is_fault and timeout > 2 * outcome.seconds:
        again = run_case(name, options, timeout - outcome.seconds, "--sync-launches")
        outcome.problems += ["Again, waiting for each kernel:", *(again.problems or ["it passed"])]
    return outcome


def check_cases(report: Report, options: Namespace, clock: Clock) -> None:
    for index, name in enumerate(report.outcomes, 1):
        timeout = min(options.timeout, clock.allowance(SHARES_PER_CASE, len(report.outcomes) - index))
        if timeout <= 0:
            return
        print(f"{name:<40}", end="", flush=True)
        outcome = report.outcomes[name] = check_case(name, options, timeout)
        print(f"{outcome.verdict:<8}{outcome.seconds:5.1f} s  {'; '.join(outcome.notes)}".rstrip())
        if outcome.problems:
            print(problems_of(outcome))
        options.report.write_text(report.text(), "utf-8")


def compare_with_peers(report: Report, options: Namespace, clock: Clock) -> None:
    """This comes last, and takes what time is left: the peers spend most of it compiling."""
    names = [name for name, outcome in report.outcomes.items() if outcome.times and name in WORKLOAD_NAMES]
    for index, name in enumerate(names if installed_peers() else [], 1):
        print(f"timing the peers on {name}", flush=True)
        timeout = min(options.timeout, clock.allowance(SHARES_PER_WORKLOAD, len(names) - index))
        time_peers(PackedCase.load(HERE / "cases" / name), report.outcomes[name], options.seconds, timeout)
        options.report.write_text(report.text(), "utf-8")


def main() -> int:
    if not (HERE / "contents.json").exists():
        sys.exit("this runs in a folder that tools/gpu_check/pack.py has made")
    contents = json.loads((HERE / "contents.json").read_text())
    options = parse_options(contents["cases"])
    clock = Clock(options.minutes)
    survey = run_isolated([sys.executable, HERE / "survey.py"], min(SURVEY_SECONDS, clock.left()))
    if survey.problem:
        reason = survey.output or survey.problem
        print(f"no GPU was found ({reason}): check `nvidia-smi` and CUDA_VISIBLE_DEVICES", file=sys.stderr)
        return UNAVAILABLE

    facts = json.loads(survey.output.splitlines()[-1]) | contents["facts"]
    facts |= {title: installed_peers().get(name, "not installed") for name, title in PEERS.items()}
    facts |= {"Python": platform.python_version(), "system": platform.platform(), "date": time.strftime("%F")}
    facts |= {"sanitizer": options.sanitizer} if options.sanitizer else {}
    print(*(f"{what}: {which}" for what, which in facts.items()), sep="\n", end="\n\n")
    report = Report(facts, {name: Outcome("not run") for name in options.cases})
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the case under way is stopped too.
    try:
        check_cases(report, options, clock)
        compare_with_peers(report, options, clock)
    except KeyboardInterrupt:
        print("interrupted")
    options.report.write_text(report.text(), "utf-8")
    print(f"\n{report.summary()} The report is {options.report}.")
    return 0 if all(outcome.verdict in ("ok", "skipped") for outcome in report.outcomes.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
