"""The report of a check, in Markdown."""

import statistics
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from outcome import ON_DEVICE, WITH_COPIES, Outcome
from workloads import PEERS

LONGEST_PROBLEM = 6000  # In characters. A sanitizer can go on for megabytes.


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"

    return "\n".join([line(heads), "|---" * len(heads) + "|", *map(line, rows)])


def problems_of(outcome: Outcome) -> str:
    shortened = (
        text if len(text) <= LONGEST_PROBLEM else text[:LONGEST_PROBLEM] + " …" for text in outcome.problems
    )
    return textwrap.indent("\n".join(shortened), "    ")


def ratio_of(outcome: Outcome) -> float | None:
    """The faster peer's time over Kiln's."""
    peers = [outcome.times[name] for name in PEERS if name in outcome.times]
    return min(peers) / outcome.times[ON_DEVICE] if peers else None


@dataclass
class Report:
    facts: dict[str, str]
    outcomes: dict[str, Outcome]

    def summary(self) -> str:
        counts = Counter(outcome.verdict for outcome in self.outcomes.values())
        others = [
            f", {counts[verdict]} {verdict}"
            for verdict in ("FAILED", "not run", "skipped")
            if counts[verdict]
        ]
        return f"{counts['ok']} of {len(self.outcomes)} cases passed{''.join(others)}."

    def text(self) -> str:
        libraries = {name: v for outcome in self.outcomes.values() for name, v in outcome.libraries.items()}
        facts = table(["what", "which"], (self.facts | libraries).items())
        parts = [
            "# Kiln's GPU check",
            self.summary(),
            facts,
            *self._failures(),
            *self._times(),
            *self._cases(),
        ]
        return "\n\n".join(parts) + "\n"

    def _failures(self) -> list[str]:
        failed = [
            f"### {name}\n\n{problems_of(each)}" for name, each in self.outcomes.items() if each.problems
        ]
        return ["## Failures", *failed] if failed else []

    def _times(self) -> list[str]:
        columns = {WITH_COPIES: WITH_COPIES, ON_DEVICE: ON_DEVICE, **PEERS}
        rows, ratios = [], []
        for name, outcome in self.outcomes.items():
            if outcome.times:
                times = [
                    f"{1e3 * outcome.times[who]:.3f}" if who in outcome.times else "-" for who in columns
                ]
                ratio = ratio_of(outcome)
                rows.append([name, *times, f"{ratio:.2f}" if ratio else "-"])
                ratios += [ratio] if ratio else []
        legend = "Each is the median of a call, in ms. But for the first column, all data stays on the GPU."
        if ratios:
            legend += " The ratio is the faster peer's time over Kiln's,"
            legend += f" and its geometric mean is {statistics.geometric_mean(ratios):.2f}."
        return ["## Times", legend, table(["case", *columns.values(), "ratio"], rows)] if rows else []

    def _cases(self) -> list[str]:
        rows = (
            [
                name,
                outcome.verdict,
                "-" if outcome.error is None else f"{outcome.error:.0e}",
                f"{outcome.seconds:.1f}",
                ", ".join(sorted(outcome.libraries)),
                "; ".join(outcome.notes),
            ]
            for name, outcome in self.outcomes.items()
        )
        return ["## Cases", table(["case", "outcome", "error", "seconds", "loaded", "notes"], rows)]
