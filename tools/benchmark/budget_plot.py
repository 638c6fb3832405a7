#!/usr/bin/env python3
"""Plots the time of a long loop's gradient against its memory budget, and prints the points."""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import numpy as np
from contenders import BenchmarkError, Kiln, confine_to_cpus
from matplotlib.figure import Figure
from options import REPOSITORY, make_parser
from report import cpu_name, milliseconds, table_row
from workloads import load_workload

WORKLOAD = load_workload("long_rnn")
BUDGET_COUNT = 8
SECONDS_PER_BUDGET = 1
MOST_SWEEPS = 10  # At the very least budget, the forward steps grow with the square of the loop's length.
MIB = 1 << 20


@dataclass(frozen=True)
class Plan:
    budget: int
    workspace: int
    schedule: str
    steps: int
    forward_steps: int

    @property
    def sweeps(self) -> float:
        return self.forward_steps / self.steps


def plan_within(kiln: Kiln, budget: int) -> Plan:
    memory = kiln.memory("--memory-budget", budget)
    (loop,) = memory["loops"]
    return Plan(budget, memory["workspace_bytes"], loop["schedule"], loop["steps"], loop["forward_steps"])


def choose_plans(kiln: Kiln) -> list[Plan]:
    """Spaces budgets evenly on a log scale, from one that stores every step down to near the least."""
    unlimited = kiln.memory("--memory-budget", "1024GiB")
    least = unlimited["min_workspace_bytes"]
    while plan_within(kiln, least).sweeps > MOST_SWEEPS:
        least += least // 20
    budgets = np.geomspace(unlimited["workspace_bytes"], least, BUDGET_COUNT)
    return [plan_within(kiln, round(budget)) for budget in budgets]


def draw(timings: dict[Plan, float], threads: int, path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    points = {plan: (plan.budget / MIB, 1000 * seconds) for plan, seconds in timings.items()}
    axes.plot(*zip(*points.values(), strict=True), color="lightgray")
    for schedule in dict.fromkeys(plan.schedule for plan in points):
        chosen = [point for plan, point in points.items() if plan.schedule == schedule]
        axes.plot(*zip(*chosen, strict=True), "o", label=schedule)
    for plan, point in points.items():
        axes.annotate(f"{plan.sweeps:.1f}×", point, xytext=(3, 7), textcoords="offset points", fontsize=9)

    axes.set(xscale="log", xlabel="memory budget (MiB)", ylabel="time of one gradient (ms)")
    axes.set_ylim(0, 1150 * max(timings.values()))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(title="schedule", frameon=False)
    figure.suptitle(
        f"An RNN of {next(iter(points)).steps:,} steps. Labels count its forward sweeps.", size=11
    )
    axes.set_title(f"{cpu_name()}; threads: {threads}", size=8, color="dimgray")
    # Text stays text, and ids and metadata stay fixed, so the file is small and changes only with the points.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "kiln"}):
        figure.savefig(path, format="svg", metadata={"Date": None, "Creator": None})


def print_table(timings: dict[Plan, float]) -> None:
    print(table_row("budget (MiB)", "workspace (MiB)", "schedule", "forward steps", "time (ms)"))
    print("|---:|---:|---|---:|---:|")
    for plan, seconds in timings.items():
        sizes = (f"{size / MIB:.2f}" for size in (plan.budget, plan.workspace))
        print(table_row(*sizes, plan.schedule, f"{plan.forward_steps:,}", milliseconds(seconds)))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=REPOSITORY / "docs/images/memory_budget.svg",
        metavar="FILE",
        help="default: docs/images/memory_budget.svg",
    )
    options = parser.parse_args()
    confine_to_cpus(options.threads)
    with tempfile.TemporaryDirectory(prefix="kiln-benchmark-") as folder:
        WORKLOAD.save_data(Path(folder), options.scale)
        kiln = Kiln(options.kiln, WORKLOAD.model, Path(folder), options.threads)
        timings = {
            plan: kiln.median_seconds(SECONDS_PER_BUDGET, "--memory-budget", plan.budget)
            for plan in choose_plans(kiln)
        }
    print_table(timings)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    draw(timings, options.threads, options.output)


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, OSError) as error:
        sys.exit(f"error: {error}")
