#!/usr/bin/env python3
"""Times Kiln beside JAX and PyTorch, once their results agree, and prints a Markdown table."""

import sys
from argparse import Namespace
from importlib.util import find_spec

from contenders import BenchmarkError, confine_to_cpus
from measurement import Settings, measure
from options import count, make_parser
from report import Report
from workloads import PEERS, WORKLOAD_NAMES, load_workload


def parse_options() -> Namespace:
    parser = make_parser(__doc__)
    parser.add_argument(
        "--workloads",
        nargs="+",
        choices=WORKLOAD_NAMES,
        default=WORKLOAD_NAMES,
        metavar="NAME",
        help="some of %(choices)s (default: all)",
    )
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="default: both")
    parser.add_argument("--rounds", type=count, default=3, metavar="N", help="default: %(default)s")
    parser.add_argument("--json", action="store_true", help="print every measurement as one object")
    options = parser.parse_args()
    for peer in options.peers:
        if not find_spec(peer):
            parser.error(f"{PEERS[peer]} is not installed: install it, or leave `{peer}` out of --peers")
    return options


def main() -> int:
    options = parse_options()
    confine_to_cpus(options.threads)
    peers = [peer for peer in PEERS if peer in options.peers]
    report = Report(Settings(options.kiln, peers, options.threads, options.rounds, options.scale))
    for name in dict.fromkeys(options.workloads):
        print(f"measuring {name}", file=sys.stderr)
        try:
            report.measurements[name] = measure(load_workload(name), report.settings)
        except BenchmarkError as error:
            report.failures[name] = str(error)
            print(f"{name}: error: {error}", file=sys.stderr)
    print(report.as_json() if options.json else report.as_markdown())
    return 1 if report.failures else 0


if __name__ == "__main__":
    sys.exit(main())
