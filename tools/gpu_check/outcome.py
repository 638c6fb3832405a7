"""What came of one case."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

ON_DEVICE, WITH_COPIES = "Kiln", "Kiln, host data"


@dataclass
class Outcome:
    verdict: str = "FAILED"  # Or "ok", "skipped" or "not run".
    activity: str = "starting"  # The last thing begun, which a crash or a hang is blamed on.
    is_fault: bool = False  # Of the GPU itself.
    error: float | None = None  # The largest, relative to the CPU's answers.
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    times: dict[str, float] = field(default_factory=dict)  # Of a call, in seconds, by who made it.
    libraries: dict[str, str] = field(
        default_factory=dict
    )  # The versions of those of NVIDIA's that it loaded.
    seconds: float = 0

    @staticmethod
    def load(file: Path) -> "Outcome":
        return Outcome(**json.loads(file.read_text())) if file.exists() else Outcome()

    def save(self, file: Path) -> None:
        """The process may be killed at any moment."""
        draft = file.with_suffix(".draft")
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(file)
