"""What every figure and table says about the study that it shows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mrmend.core.files import Record, StrPath, read_manifests
from mrmend.evaluation import UNCORRECTED
from mrmend.evaluation.tables import read_table

_ENGINES = {"builtin": "built-in BET", "fsl": "FSL BET"}


@dataclass(frozen=True)
class About:
    cohort: str
    resolutions: list[int]
    budget: str
    draws: int
    repeats: int
    engine: str
    labels: dict[str, str]
    subjects: Counter[str]
    diverged: Sequence[Record] = ()

    @classmethod
    def read(cls, facts: Record, split: StrPath, trained: Iterable[StrPath] = ()) -> "About":
        """With the manifests of the `trained` models, those that diverged are marked."""
        sides = read_table(split).drop_duplicates("subject")["split"]
        diverged = [run for run in read_manifests(trained) if run["diverged"]]
        return cls(**facts, subjects=Counter(sides), diverged=diverged)

    def label(self, model: str) -> str:
        mark = " ‡" if any(run["model"] == model for run in self.diverged) else ""
        return "Uncorrected" if model == UNCORRECTED else self.labels[model] + mark

    def cohort_text(self) -> str:
        sides = ", ".join(
            f"{self.subjects[side]} {side}" for side in ("train", "validation", "test")
        )
        return f"Cohort: {self.cohort}; {self.subjects.total()} subjects ({sides})."

    def text(self) -> str:
        sizes = " and ".join(map(str, self.resolutions))
        runs = f", {self.repeats} repeats" if self.repeats > 1 else ""
        return (
            f"{self.cohort_text()} Resolution: S = {sizes}. Training budget: {self.budget} a model"
            f"{runs}. Draws a test scan: {self.draws}. Masks: {_ENGINES[self.engine]}."
        ) + "".join(
            f" ‡ {self.labels[run['model']]} DIVERGED at step {run['steps']} (S = "
            f"{run['resolution']}, repeat {run['repeat']}); its best weights until then are scored."
            for run in self.diverged
        )
