"""The measurements of a run, as a Markdown table or as JSON."""

import json
import platform
import re
import statistics
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path

from measurement import Measurement, Settings
from workloads import PEERS


def cpu_name() -> str:
    found = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else platform.machine()


def milliseconds(seconds: float) -> str:
    """Three digits, or more before the point."""
    value = 1000 * seconds
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def table_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


@dataclass
class Report:
    settings: Settings
    measurements: dict[str, Measurement] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def ratios(self) -> list[float]:
        return [ratio for measurement in self.measurements.values() if (ratio := measurement.ratio())]

    def geometric_mean(self) -> float | None:
        ratios = self.ratios()
        return statistics.geometric_mean(ratios) if ratios else None

    def as_json(self) -> str:
        workloads = {
            name: asdict(measurement) | {"ratio": measurement.ratio()}
            for name, measurement in self.measurements.items()
        }
        fields = {
            "cpu": cpu_name(),
            "settings": asdict(self.settings),
            "versions": {peer: version(peer) for peer in self.settings.peers},
            "workloads": workloads,
            "failures": self.failures,
            "geometric_mean": self.geometric_mean(),
        }
        return json.dumps(fields, indent=2)

    def as_markdown(self) -> str:
        peers = [f"{PEERS[peer]} (ms)" for peer in self.settings.peers]
        titles = ["Kiln (ms)", *peers, "fastest peer / Kiln", "Kiln's build (s)"]
        lines = [self._conditions(), "", table_row("workload", *titles), "|---|" + "---:|" * len(titles)]
        lines += [table_row(name, *self._cells(row)) for name, row in self.measurements.items()]
        lines += [table_row(name, "failed", *[""] * (len(titles) - 1)) for name in self.failures]
        if mean := self.geometric_mean():
            total = len(self.measurements) + len(self.failures)
            lines += [
                "",
                f"Geometric mean of the ratios: {mean:.2f}, over {len(self.ratios())} of {total} workloads.",
            ]
        return "\n".join(lines)

    def _conditions(self) -> str:
        settings = self.settings
        facts = [cpu_name(), f"threads: {settings.threads}", f"rounds: {settings.rounds}"]
        if settings.scale != 1:
            facts.append(f"scale: {settings.scale:g}")
        facts += [f"{PEERS[peer]} {version(peer)}" for peer in settings.peers]
        return "; ".join(facts)

    def _cells(self, row: Measurement) -> list[str]:
        contenders = ["kiln", *self.settings.peers]
        times = [milliseconds(seconds) if (seconds := row.seconds(name)) else "-" for name in contenders]
        ratio = row.ratio()
        return [*times, f"{ratio:.2f}" if ratio else "-", f"{row.build_seconds:.1f}"]
