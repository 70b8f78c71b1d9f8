"""What every figure and table says about the study that it shows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mrmend.core.files import Record, StrPath, read_manifests
from mrmend.evaluation import REAL, SHIPPED, UNCORRECTED
from mrmend.evaluation.measures import MEASURES, Measure
from mrmend.evaluation.tables import read_table

_ENGINES = {"builtin": "built-in BET", "fsl": "FSL BET"}
_STEPS = {"clamp": "clamped at 0", "rescale": "rescaled to bright tissue"}


@dataclass(frozen=True)
class About:
    """The facts of `Study.about`, the subjects on each side, and the trainings' summaries.

    `tested` counts the subjects that were scored, of whom the shipped weights have `seen` some.
    """

    cohort: str
    resolutions: list[int]
    budget: str
    draws: int
    repeats: int
    engine: str
    labels: dict[str, str]
    subjects: Counter[str]
    trained: Sequence[Record] = ()
    style: str = "TorchIO's"
    training_style: str = "TorchIO's"
    tested_on: str = ""
    folds: int = 1
    untrained: Sequence[str] = ()
    postprocess: Sequence[str] = ()
    focus: str = ""
    own_measures: dict[str, Record] = field(default_factory=dict)
    tested: int = 0
    seen: int = 0

    @classmethod
    def read(
        cls,
        facts: Record,
        split: StrPath,
        trained: Iterable[StrPath] = (),
        scored: StrPath | None = None,
    ) -> About:
        """With the manifests of the `trained` models, those that failed in any way are marked.

        `scored` is the test set's `measures.tsv`.
        """
        sides = read_table(split).drop_duplicates("subject")["split"]
        if scored:
            rows = read_table(scored)
            counts = (rows.subject.nunique(), rows[rows.seen].subject.nunique())
            facts = facts | dict(zip(("tested", "seen"), counts, strict=True))
        return cls(**facts, subjects=Counter(sides), trained=read_manifests(trained))

    @property
    def measures(self) -> dict[str, Measure]:
        return MEASURES | {
            name: Measure(entry.get("label", name), 4, entry["higher_is_better"])
            for name, entry in self.own_measures.items()
        }

    @property
    def networks(self) -> list[str]:
        """The models that were trained."""
        return [model for model in self.labels if model not in self.untrained]

    @property
    def is_real(self) -> bool:
        return self.style == REAL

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
        mark += " *" * bool(model == SHIPPED and self.seen)
        return "Uncorrected" if model == UNCORRECTED else self.labels[model] + mark

    def cohort_text(self) -> str:
        sides = (f"{self.subjects[side]} {side}" for side in ("train", "validation", "test"))
        split = f"{self.folds}-fold cross-validation" if self.folds > 1 else ", ".join(sides)
        return f"Cohort: {self.cohort}; {self.subjects.total()} subjects ({split})."

    def training_text(self) -> str:
        """The sentences that hold for every test set."""
        sizes = " and ".join(map(str, self.resolutions))
        text = f"{self.cohort_text()} Resolution: S = {sizes}."
        if self.networks:
            runs = f", {self.repeats} repeats" if self.repeats > 1 else ""
            text += f" Training budget: {self.budget} a model{runs}."
            text += f" Artifacts in training: {self.training_style}."
        if self.untrained:
            text += f" With no training: {', '.join(self.labels[m] for m in self.untrained)}."
        if self.postprocess:
            text += f" Every output was {' and '.join(_STEPS[s] for s in self.postprocess)}."
        if slowed := ", ".join(dict.fromkeys(self.labels[run["model"]] for run in self.slowed)):
            text += f" § TRAINED ON THE CPU, not the GPU, and so for far fewer steps: {slowed}."
        return text + "".join(
            f" ‡ {self.labels[run['model']]} DIVERGED at step {run['steps']} (S = "
            f"{run['resolution']}, repeat {run['repeat']}); its best weights until then are scored."
            for run in self.diverged
        )

    def text(self) -> str:
        """The sentences for a caption, which also explain the marks."""
        text = self.training_text()
        text += f" Tested on: {self.tested_on}, {self.tested} subjects." * bool(self.tested_on)
        if self.is_real:
            text += " Artifacts in the test: real ones, against each scan's registered twin, on its"
            text += " own grid, in the brain, with smooth shading divided out."
        else:
            text += f" Artifacts in the test: {self.style}. Draws a test scan: {self.draws}."
        seen = f" * Its weights have seen {self.seen} of the {self.tested} test subjects."
        return f"{text} Masks: {_ENGINES[self.engine]}.{seen * bool(self.seen)}"
