"""One description of each stage of the comparison, from which the rules take their file names.

A stage's manifest is named for a hash of its own settings and those of every stage before it. So a
changed setting asks for new manifests exactly from its own stage onward.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from mrmend.core.hashing import digest
from mrmend.evaluation import UNCORRECTED

if TYPE_CHECKING:
    from mrmend.study.layout import Study
    from mrmend.study.test_sets import TestSet

# Raise a number when that step's results change, and its stored results are set aside. The models
# have theirs in `mrmend.networks.registry`.
REVISIONS = {"demo": 1, "select": 2, "conform": 1, "corrupt": 1, "strip": 1, "score": 3}


class Run(NamedTuple):
    """One training: a model at a resolution, and its number among the repeats and the folds."""

    model: str = UNCORRECTED
    size: int = 0
    repeat: int = 0


@dataclass(frozen=True)
class Stage:
    """`settings` gives what decides its results, beyond the stages that it comes `after`.

    A stage has a job for each resolution; or for each run, if it is `per_model`; and for each
    shard, if it is `sharded`. Each test set has jobs of its own if the stage `follows` its `draws`,
    or its `scans` where those are not the study's. Its `settings` count only for a run that it
    `applies` to. With `lists_files`, its manifest is made again when a listed file is deleted.
    """

    name: str
    after: tuple[str, ...] = ()
    settings: Callable[[Study, Run, TestSet], object] = lambda study, run, on: None
    per_model: bool = True
    sharded: bool = True
    follows: Literal["draws", "scans", None] = "draws"
    applies: Callable[[Study, Run], bool] = lambda study, run: True
    lists_files: bool = True

    @property
    def job(self) -> str:
        """A job's name, with Snakemake's wildcards."""
        run = "{model}-{size}-{repeat}" if self.per_model else "{size}"
        name = f"{self.name}/{run}-{{key}}" + "-{shard}" * self.sharded
        return "{within}" + name if self.follows else name

    def key(self, study: Study, run: Run, on: TestSet) -> str:
        """Stands for all that decides the results of this stage's jobs for the run."""
        own = self.settings(study, run, on) if self.applies(study, run) else None
        return digest(own, [STAGES[name].key(study, run, on) for name in self.after])


STAGES = {
    stage.name: stage
    for stage in (
        Stage(
            "conform",
            settings=lambda study, run, on: study.conform_key(run.size),
            per_model=False,
            follows="scans",
        ),
        Stage(
            "corrupt",
            ("conform",),
            lambda study, run, on: (study.corrupt_key(run.size, on), on.draws, on.single_artifacts),
            per_model=False,
        ),
        Stage(
            "reference",
            ("conform",),
            lambda study, run, on: study.mask_tag,
            per_model=False,
            follows="scans",
        ),
        Stage(
            "tune",
            settings=lambda study, run, on: study.train_key(*run),
            sharded=False,
            follows=None,
            applies=lambda study, run: run.model in study.models,
        ),
        Stage("train", ("tune",), sharded=False, follows=None),
        Stage(
            "reconstruct",
            ("train", "corrupt"),
            lambda study, run, on: study.reconstructed_store(run.model, run.size, on),
            applies=lambda study, run: run.model != UNCORRECTED,
        ),
        Stage("strip", ("reconstruct", "reference")),
        Stage(
            "score",
            ("strip",),
            lambda study, run, on: (REVISIONS["score"], study.measures),
            lists_files=False,
        ),
        Stage("prune", ("score",), sharded=False, lists_files=False),
    )
}
