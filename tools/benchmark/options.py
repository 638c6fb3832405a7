"""The command-line options that these scripts share."""

import math
import os
import shutil
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]


def executable(text: str) -> str:
    if found := shutil.which(text):
        return found
    raise ArgumentTypeError(f"{text} is not an executable")


def count(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError("must be at least 1")
    return int(text)


def thread_count(text: str) -> int:
    if count(text) > (cpus := len(os.sched_getaffinity(0))):
        raise ArgumentTypeError(f"must be at most {cpus}, the number of usable CPUs")
    return count(text)


def factor(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ArgumentTypeError("must be a positive number")
    return float(text)


def make_parser(description: str | None, scalable: bool = True) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument(
        "--kiln",
        type=executable,
        default=str(REPOSITORY / "build/bin/kiln"),
        metavar="PATH",
        help="the command to measure (default: build/bin/kiln)",
    )
    parser.add_argument(
        "--threads",
        type=thread_count,
        default=len(os.sched_getaffinity(0)),
        metavar="N",
        help="how many CPUs to run on (default: %(default)s)",
    )
    if scalable:
        parser.add_argument(
            "--scale",
            type=factor,
            default=1.0,
            metavar="FACTOR",
            help="multiplies the number of elements, rows or steps",
        )
    return parser
