"""Where one cohort's scans come from, and where their conversions lie."""

import math
import os
from pathlib import Path

from mrmend.cohorts.inventory import take_inventory
from mrmend.core.cache import stamps_of
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record
from mrmend.core.hashing import digest, slug
from mrmend.core.inputs import File
from mrmend.scans.formats import RELEASED_CACHE, TABLE_SUFFIX
from mrmend.scans.listing import list_files
from mrmend.study.settings import BUILT_IN_COHORTS, with_paths
from mrmend.study.stages import REVISIONS

OWN_FOLDERS = ("work", "results", "demo/work", "demo/results")
SELECTION_KEYS = (
    "patterns",
    "contrast",
    "include",
    "exclude",
    "sample_sheet",
    "sheet_split",
    "subject_pattern",
)
_SCANS_A_SHARD, _MOST_SHARDS = 100, 32  # Set by hand, so that a job outlasts its start-up.
_IXI_SCANS = 581  # The T1 scans in IXI's tar file.


def work_folder(data: str) -> str:
    """The folder that a cohort gets when it is first run."""
    return f"work/{slug(Path(data).name)[:40]}-{digest(data)}"


def is_released(work: str) -> bool:
    """Whether 0.3.0 or earlier converted this cohort, which then keeps its subjects and sides."""
    return Path(work, "scans", RELEASED_CACHE).is_dir()


def shards_for(scans: int, tested: float = 0.2) -> int:
    """More, where a larger share of the scans is `tested` than in the plain split."""
    return min(_MOST_SHARDS, max(1, math.ceil(scans * tested / 0.2 / _SCANS_A_SHARD)))


class Cohort:
    """The scans that these settings choose from their `data`. A folder's conversions go in `work`.

    `listing` stands for the files as they are now, and for the choice among them.
    """

    def __init__(self, settings: Record, work: str) -> None:
        self.data: str = settings["data"]
        self.selection = {key: settings[key] for key in SELECTION_KEYS}
        files = []
        if self.data == "demo":
            self.name, self.scans = "synthetic heads (demo)", settings["demo_subjects"]
            self.work = f"work/demo-{digest(REVISIONS['demo'], self.scans)}"
        elif self.data == "ixi":
            self.name, self.scans = "IXI", _IXI_SCANS
            self.work = f"work/ixi-{digest(settings['ixi_url'])}"
        else:
            folder = Path(self.data)
            files = list_files(folder, map(Path, OWN_FOLDERS))
            self.name, self.scans, self.work = folder.name, len(take_inventory(files, folder)), work
        fetched = self.data in BUILT_IN_COHORTS
        if fetched and settings["contrast"] != "T1w":
            raise MrmendError(f"`data: {self.data}` has no {settings['contrast']} scans.")
        self.download = f"{self.work}/download" if fetched else self.data
        # The manifest of the rule that makes or fetches it, if one does.
        self.downloaded = [f"{self.work}/{self.data}.json"] if fetched else []
        self.is_released = is_released(self.work)
        self.store = f"{self.work}/scans"
        stamps = stamps_of([*files, *self._tables()])
        self.listing = digest(
            REVISIONS["select"], stamps, with_paths(self.selection, os.path.basename)
        )

    def _tables(self) -> list[File]:
        lists = [*self.selection["include"], *self.selection["exclude"]]
        tables = [
            *filter(TABLE_SUFFIX.search, lists),
            *filter(None, [self.selection["sample_sheet"]]),
        ]
        for table in tables:
            if not Path(table).is_file():
                raise MrmendError(f"There is no table '{table}'.")
        return [File.at(table) for table in tables]
