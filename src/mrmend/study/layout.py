"""Where a study's files lie. Each folder is named for a hash of the settings that made it.

work/<cohort>/scans/, conformed-*/, corrupted-*/, models/   stores: one file a scan, kept for good
work/<cohort>/jobs-<hash of the download>/                  manifests: what Snakemake tracks
"""

import math
import os
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from mrmend.artifacts.settings import SCANNER_REVISION
from mrmend.cohorts.inventory import take_inventory
from mrmend.core.cache import stamps_of
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record
from mrmend.core.hashing import digest, slug
from mrmend.core.inputs import File
from mrmend.scans.formats import RELEASED_CACHE, TABLE_SUFFIX
from mrmend.scans.listing import list_files
from mrmend.study.kspace import KspaceLayout
from mrmend.study.models import models_of
from mrmend.study.settings import with_paths
from mrmend.study.stages import REVISIONS, STAGES, Run

OWN_FOLDERS = ("work", "results", "demo/work", "demo/results")
CHECKED, CORRECTED = "results/checked", "results/corrected"
_SCANS_A_SHARD, _MOST_SHARDS = 100, 32  # Set by hand, so that a job outlasts its start-up.
_IXI_SCANS = 581  # The T1 scans in IXI's tar file.
SELECTION_KEYS = (
    "patterns",
    "include",
    "exclude",
    "sample_sheet",
    "sheet_split",
    "subject_pattern",
)


def work_folder(data: str) -> str:
    """The folder that a cohort gets when it is first run."""
    return f"work/{slug(Path(data).name)[:40]}-{digest(data)}"


def is_released(work: str) -> bool:
    """Whether 0.3.0 or earlier converted this cohort, which then keeps its subjects and sides."""
    return Path(work, "scans", RELEASED_CACHE).is_dir()


class Study:
    """Paths and parameters for the rules. `settings` are complete and valid.

    `work` is the cohort's remembered folder. A job is given the `listing` of the run that began it.
    """

    def __init__(self, settings: Record, work: str | None = None, listing: str = "") -> None:
        self.settings: Record = settings
        self.models = models_of(settings)
        self.resolutions: list[int] = settings["resolutions"]
        self.selection = {key: settings[key] for key in SELECTION_KEYS}
        self.simulator = [] if settings["style"] == "torchio" else [SCANNER_REVISION]
        self.prunes: bool = settings["keep"] == "figures"
        # Stores of equivalent code, and of other code whose weights are kept: see `upgrades`.
        self.earlier_stores: dict[tuple[str, int], list[str]] = {}
        self.kept_stores: dict[tuple[str, int], list[str]] = {}
        self.manifest = cache(self._manifest)
        data = settings["data"]
        files = []
        if data == "demo":
            self.name, scans = "synthetic heads (demo)", settings["demo_subjects"]
            self.work = f"work/demo-{digest(REVISIONS['demo'], scans)}"
        elif data == "ixi":
            self.name, scans = "IXI", _IXI_SCANS
            self.work = f"work/ixi-{digest(settings['ixi_url'])}"
        else:
            folder = Path(data)
            files = list_files(folder, map(Path, OWN_FOLDERS))
            self.name, scans = folder.name, len(take_inventory(files, folder))
            self.work = work or work_folder(data)
        self.fetched = data in ("demo", "ixi")
        self.download = f"{self.work}/download" if self.fetched else data
        self.shards = min(_MOST_SHARDS, max(1, math.ceil(scans / _SCANS_A_SHARD)))
        self.is_released = is_released(self.work)
        selection = with_paths(self.selection, os.path.basename)
        self.listing = listing or digest(
            REVISIONS["select"], stamps_of([*files, *self._tables()]), selection
        )
        self.jobs = f"{self.work}/jobs-{self.listing}"
        self.kspace = KspaceLayout(settings, self.work, self.jobs, self.name)

    def _tables(self) -> list[File]:
        lists = [*self.settings["include"], *self.settings["exclude"]]
        tables = [
            *filter(TABLE_SUFFIX.search, lists),
            *filter(None, [self.settings["sample_sheet"]]),
        ]
        for table in tables:
            if not Path(table).is_file():
                raise MrmendError(f"There is no table '{table}'.")
        return [File.at(table) for table in tables]

    # The hash of each stage covers its own settings and those of the stages before it.

    def conform_key(self, size: int) -> str:
        return digest(REVISIONS["conform"], size)

    def corrupt_key(self, size: int) -> str:
        settings = (self.settings["seed"], self.settings["artifacts"], *self.simulator)
        return digest(REVISIONS["corrupt"], self.conform_key(size), settings)

    def train_key(self, model: str, size: int, repeat: int) -> str:
        recipe = self.recipe(model, size, repeat) | (
            {"learning_rate": self.settings["tuning"]} if self.is_tuned(model) else {}
        )
        kept = self.kept_stores.get((model, size), [])
        return digest(self.model_store(model, size), kept, recipe)

    @cached_property
    def mask_tag(self) -> str:
        """What ends a mask's file name: the engine, and the revision of `strip`."""
        return f"{self.settings['bet_engine']}{REVISIONS['strip']}"

    def recipe(self, model: str, size: int, repeat: int) -> Record:
        return self.models[model].recipe(self.settings, size, repeat)

    def is_tuned(self, model: str) -> bool:
        return self.models[model].is_tuned(self.settings)

    # Stores

    def converted_store(self) -> str:
        return f"{self.work}/scans"

    def reconstructed_store(self, model: str, size: int) -> str:
        revision, source = self.models[model].revisions.inference, self.models[model].source
        code = f"-{digest(revision, source)}" if source or revision > 1 else ""
        return f"{self.work}/reconstructed/{model}-{size}{code}"

    def conformed_store(self, size: int) -> str:
        return f"{self.work}/conformed-{size}-{self.conform_key(size)}"

    def corrupted_store(self, size: int) -> str:
        return f"{self.work}/corrupted-{size}-{self.corrupt_key(size)}"

    def model_store(self, model: str, size: int) -> str:
        code = (self.models[model].revisions.training, self.models[model].source, *self.simulator)
        return f"{self.work}/models/{model}-{size}-v{digest(self.conform_key(size), code)}"

    def model_stores(self, model: str, size: int) -> list[str]:
        """Where it is trained, and then where else it may be found."""
        others = (
            stores.get((model, size), []) for stores in (self.earlier_stores, self.kept_stores)
        )
        return [self.model_store(model, size), *(store for stores in others for store in stores)]

    # Manifests. A run is a model, a resolution and a repeat.

    def downloaded(self) -> list[str]:
        """The manifest of the rule that makes or fetches the cohort, if one does."""
        return [f"{self.work}/{self.settings['data']}.json"] if self.fetched else []

    def runs(self, size: int | None = None, first_repeat: bool = False) -> list[Run]:
        """The study's trainings; or only those at one resolution, or of the first repeat."""
        repeats = range(1 if first_repeat else self.settings["repeats"])
        sizes = [size] if size else self.resolutions
        return [Run(model, s, repeat) for model in self.models for s in sizes for repeat in repeats]

    def _manifest(self, stage: str, *run: Any) -> str:
        """The path of a stage's manifest for a `Run`, with `{shard}` left open."""
        description, names = STAGES[stage], Run(*run)._asdict()
        key = description.key(self, Run(*run))
        return f"{self.jobs}/{description.job.format(**names, key=key, shard='{shard}')}.json"

    def manifests(self, stage: str, *run: str | int) -> list[str]:
        """`manifest`, for every shard."""
        pattern = self.manifest(stage, *run)
        return [pattern.replace("{shard}", str(shard)) for shard in range(self.shards)]

    def shards_of(self, folder: str) -> list[str]:
        """The manifests of `check` or `correct`. Like results, they are of the last settings."""
        return [f"{folder}/.shards/{shard}.json" for shard in range(self.shards)]

    def trained_mend(self) -> str:
        """The manifest of the Mend that the shipped weights start from."""
        if "mend" not in self.models:
            raise MrmendError("The shipped weights start from `mend`. Add it to `models`.")
        return self.manifest("train", "mend", max(self.resolutions))

    def about(self) -> Record:
        """The facts that figures state; see `mrmend.evaluation.about`."""
        minutes, steps = self.settings["minutes"], self.settings["steps"]
        return {
            "cohort": self.name,
            "resolutions": self.resolutions,
            "budget": f"{minutes:g} min" if minutes else f"{steps:,} steps",
            "draws": self.settings["draws"],
            "repeats": self.settings["repeats"],
            "engine": self.settings["bet_engine"],
            "labels": {name: model.label for name, model in self.models.items()},
        }
