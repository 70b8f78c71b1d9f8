"""Where the k-space experiment takes its scans from, and where its manifests lie."""

from pathlib import Path

from mrmend.core.cache import stamps_of
from mrmend.core.files import Record
from mrmend.core.hashing import digest
from mrmend.kspace import GENERATORS, REVISION, parse, sizes
from mrmend.scans.listing import list_files

CONTRASTS = ("T1", "T2")


class KspaceLayout:
    """`sources` gives each contrast's folder, or `demo`; or None, for the cohort's test scans."""

    def __init__(self, settings: Record, work: str, jobs: str, cohort_name: str) -> None:
        self.settings, self.seed = settings["kspace"], settings["seed"]
        self.work, self.jobs, self.cohort_name = work, jobs, cohort_name
        self.given = {name: self.settings[name.lower()] for name in CONTRASTS}
        self.sources = dict(self.given)
        if self.given["T2"] == "ixi":
            self.sources["T2"] = f"{work}/download-t2"
        for name in CONTRASTS:
            if not (self.given[name] or settings["contrast"].startswith(name)):
                del self.sources[name]
        folders = [given for given in self.given.values() if given not in (None, "demo", "ixi")]
        self.key = digest(
            REVISION, self.settings, self.seed, [stamps_of(list_files(Path(f))) for f in folders]
        )

    def cohort(self, contrast: str) -> list[str]:
        """The cohort's manifest, if this contrast takes its test scans."""
        return [] if self.sources[contrast] else [f"{self.jobs}/cohort.json"]

    def downloaded(self, contrast: str) -> list[str]:
        """The manifest of this contrast's download, if it has one."""
        return [f"{self.work}/ixi-t2.json"] if self.given[contrast] == "ixi" else []

    def manifests(self) -> list[str]:
        return [
            f"{self.jobs}/kspace/{contrast}-{acceleration}-{self.key}.json"
            for contrast in self.sources
            for acceleration in self.settings["accelerations"]
        ]

    def about(self) -> str:
        """The sentences for a caption."""
        methods = map(parse, self.settings["methods"])
        names = {None: f"test scans of {self.cohort_name}", "demo": "synthetic heads", "ixi": "IXI"}
        scans = "; ".join(
            f"{contrast}: {names.get(self.given[contrast]) or Path(self.given[contrast]).name}"
            for contrast in self.sources
        )
        return (
            "{scans}. Axial slices at the scans' own resolution, {slices} a subject. "
            "Masks: {mask}. Coils: {coils}. Noise: {noise:g}."
        ).format(scans=scans, **self.settings) + "".join(
            " The {} recipe: at most {} steps, at {:g} of full width.".format(
                recipe, *sizes(recipe, self.settings["steps"], self.settings["width"])
            )
            for recipe in dict.fromkeys(r for method, r in methods if method in GENERATORS)
        )
