"""One description of each stage of the comparison, from which the rules take their file names.

A stage's manifest is named for a hash of its own settings and those of every stage before it. So a
changed setting asks for new manifests exactly from its own stage onward.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from mrmend.core.hashing import digest
from mrmend.evaluation import UNCORRECTED

if TYPE_CHECKING:
    from mrmend.study.layout import Study

# Raise a number when that step's results change, and its stored results are set aside. The models
# have theirs in `mrmend.networks.registry`.
REVISIONS = {"demo": 1, "select": 2, "conform": 1, "corrupt": 1, "strip": 1, "score": 1}


class Run(NamedTuple):
    """One training: a model at a resolution, and which of its repeats it is."""

    model: str = UNCORRECTED
    size: int = 0
    repeat: int = 0


@dataclass(frozen=True)
class Stage:
    """`settings` gives what decides its results, beyond the stages that it comes `after`.

    A stage has a job for each resolution; or for each run, if it is `per_model`; and for each
    shard, if it is `sharded`. If it `needs_weights`, the uncorrected draws pass it by. With
    `lists_files`, its manifest is made again when a file that it lists is deleted.
    """

    name: str
    after: tuple[str, ...] = ()
    settings: Callable[[Study, Run], object] = lambda study, run: None
    per_model: bool = True
    sharded: bool = True
    needs_weights: bool = False
    lists_files: bool = True

    @property
    def job(self) -> str:
        """A job's name, with Snakemake's wildcards."""
        run = "{model}-{size}-{repeat}" if self.per_model else "{size}"
        return f"{self.name}/{run}-{{key}}" + "-{shard}" * self.sharded

    def key(self, study: Study, run: Run) -> str:
        """Stands for all that decides the results of this stage's jobs for the run."""
        own = None if self.needs_weights and run.model == UNCORRECTED else self.settings(study, run)
        return digest(own, [STAGES[name].key(study, run) for name in self.after])


STAGES = {
    stage.name: stage
    for stage in (
        Stage("conform", (), lambda study, run: study.conform_key(run.size), per_model=False),
        Stage(
            "corrupt",
            ("conform",),
            lambda study, run: (study.corrupt_key(run.size), study.settings["draws"]),
            per_model=False,
        ),
        Stage("reference", ("conform",), lambda study, run: study.mask_tag, per_model=False),
        Stage(
            "tune", (), lambda study, run: study.train_key(*run), sharded=False, needs_weights=True
        ),
        Stage("train", ("tune",), sharded=False),
        Stage(
            "reconstruct",
            ("train", "corrupt"),
            lambda study, run: study.reconstructed_store(run.model, run.size),
            needs_weights=True,
        ),
        Stage("strip", ("reconstruct", "reference")),
        Stage("score", ("strip",), lambda study, run: REVISIONS["score"], lists_files=False),
        Stage("prune", ("score",), sharded=False, lists_files=False),
    )
}
