"""The case that a process is trying: its library, its answers, and its outcome so far."""

from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from built_model import BuiltModel, Call, ModelError
from comparison import Mismatch
from outcome import Outcome
from packed_case import PackedCase
from workloads import Arrays

OUTCOME_FILE = "outcome.json"


class Skipped(Exception):
    """This machine lacks what a trial needs."""


@dataclass
class Subject:
    case: PackedCase
    folder: Path  # Holds its files, unpacked.
    duration: float  # Of each timing, in seconds.
    synchronize: bool
    outcome: Outcome = field(default_factory=Outcome)

    @property
    def library(self) -> Path:
        return self.folder / f"lib{self.case.name}.so"

    def open(self, memory_budget: int = 0) -> closing[BuiltModel]:
        return closing(BuiltModel(self.library, memory_budget=memory_budget, synchronize=self.synchronize))

    def begin(self, activity: str) -> None:
        self.outcome.activity = activity
        self.save()

    def save(self) -> None:
        self.outcome.save(self.folder / OUTCOME_FILE)

    def compare(self, way: str, step: int, results: Arrays, failure: ModelError | None = None) -> None:
        """Notes a wrong answer and goes on, since there may be no second run."""
        try:
            self.outcome.error = max(self.outcome.error or 0, self.case.compare(step, results, failure))
        except Mismatch as mismatch:
            self.outcome.problems.append(f"{self.case.title(step)}, {way}: {mismatch}")

    def verify(self, way: str, model: BuiltModel, kind: type[Call] = Call) -> None:
        calls = self.case.run(model, kind)
        for step in range(len(self.case.steps)):
            self.begin(f"{self.case.title(step)}, {way}")
            self.compare(way, step, *next(calls))
