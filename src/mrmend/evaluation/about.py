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
    """The facts of `Study.about`, the subjects on each side, and the trainings' summaries."""

    cohort: str
    resolutions: list[int]
    budget: str
    draws: int
    repeats: int
    engine: str
    labels: dict[str, str]
    subjects: Counter[str]
    trained: Sequence[Record] = ()

    @classmethod
    def read(cls, facts: Record, split: StrPath, trained: Iterable[StrPath] = ()) -> About:
        """With the manifests of the `trained` models, those that failed in any way are marked."""
        sides = read_table(split).drop_duplicates("subject")["split"]
        return cls(**facts, subjects=Counter(sides), trained=read_manifests(trained))

    @property
    def diverged(self) -> list[Record]:
        return [run for run in self.trained if run["diverged"]]

    @property
    def slowed(self) -> list[Record]:
        """The runs that spent a budget in minutes on the CPU, in a study that had GPUs."""
        timed = [run for run in self.trained if run.get("recipe", {}).get("minutes")]
        on_cpu = [run for run in timed if " threads" in run["hardware"]]
        mixed = len(on_cpu) < len(timed)
        return [run for run in timed if run.get("fell_back") or (mixed and run in on_cpu)]

    def label(self, model: str) -> str:
        """A model's name in figures, with a mark for each kind of failure."""
        marks = {" ‡": self.diverged, " §": self.slowed}
        mark = "".join(m for m, runs in marks.items() if any(r["model"] == model for r in runs))
        return "Uncorrected" if model == UNCORRECTED else self.labels[model] + mark

    def cohort_text(self) -> str:
        sides = ", ".join(
            f"{self.subjects[side]} {side}" for side in ("train", "validation", "test")
        )
        return f"Cohort: {self.cohort}; {self.subjects.total()} subjects ({sides})."

    def text(self) -> str:
        """The sentences for a caption, which also explain those marks."""
        sizes = " and ".join(map(str, self.resolutions))
        runs = f", {self.repeats} repeats" if self.repeats > 1 else ""
        slowed = ", ".join(dict.fromkeys(self.labels[run["model"]] for run in self.slowed))
        on_cpu = f" § TRAINED ON THE CPU, not the GPU, and so for far fewer steps: {slowed}."
        return (
            f"{self.cohort_text()} Resolution: S = {sizes}. Training budget: {self.budget} a model"
            f"{runs}. Draws a test scan: {self.draws}. Masks: {_ENGINES[self.engine]}."
            f"{on_cpu if slowed else ''}"
        ) + "".join(
            f" ‡ {self.labels[run['model']]} DIVERGED at step {run['steps']} (S = "
            f"{run['resolution']}, repeat {run['repeat']}); its best weights until then are scored."
            for run in self.diverged
        )
