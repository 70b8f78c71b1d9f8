"""Open a folder's study when the Snakefile is read, and report on it when a run starts and ends."""

import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mrmend.cohorts.outcomes import count_line
from mrmend.cohorts.pseudonyms import SALT_FILE, make_salt
from mrmend.core.errors import MrmendError
from mrmend.core.files import read_manifests
from mrmend.runtime.allocation import Allocation
from mrmend.study import forecast, provenance, recovery, upgrades
from mrmend.study.layout import Study
from mrmend.study.missing import forget_missing
from mrmend.study.remembered import MEMORY, Memory
from mrmend.study.settings import resolve
from mrmend.study.sizes import Sizes

_LISTINGS = "MRMEND_LISTINGS"


class Session:
    """One call of Snakemake. `given` is what `--config` and `--configfile` hold.

    A job on a cluster reads the Snakefile again; it is not the `main` process, and changes nothing.
    """

    def __init__(self, given: Mapping[str, Any], from_file: bool, main: bool) -> None:
        if os.getcwd() not in sys.path:  # noqa: PTH109
            sys.path.append(os.getcwd())  # noqa: PTH109  # A user's own code may lie here.
        try:
            self.memory = Memory.read()
            self.own, recalled = self.memory.recall(given, from_file)
            if recalled and main:
                settings = " ".join(f"{key}={json.dumps(value)}" for key, value in recalled.items())
                shown = settings if len(settings) < 400 else f"{settings[:400]} ..."
                _say(f"Continuing this folder's study, as remembered in {MEMORY}: {shown}")
            cohort = self.memory.cohort(self.own)
            listings = {} if main else json.loads(os.getenv(_LISTINGS, "{}"))
            self.study = Study(resolve(self.own, cohort["defaults"]), cohort["work"], listings)
            if (kept := upgrades.settle(self.study)) and main:
                _say(f"Keeping weights that earlier code trained, for: {', '.join(kept)}.")
        except MrmendError as error:
            sys.exit(f"Error: {error}")
        self.is_a_study = from_file or "data" in self.own or bool(recalled)
        if main:
            sets = self.study.test_sets.values()
            os.environ[_LISTINGS] = json.dumps({each.name: each.listing for each in sets})
            self._alive, alone = recovery.enter()
            forget_missing(self.study, failures=alone)

    def start(self, allocation: Allocation, environments: list[str]) -> None:
        """Only a real run is remembered, never a dry one."""
        if self.is_a_study:
            self.memory.remember(self.own)
        make_salt(Path(SALT_FILE))
        provenance.record(self.study, allocation, environments)

    def announce(self, jobs: list[forecast.Job], sizes: Sizes, allocation: Allocation) -> None:
        """Say what the jobs that are about to run will cost."""
        if sentence := forecast.sentence(jobs, self.study, sizes, allocation):
            _say(sentence)

    def finish(self) -> None:
        converted = sorted(Path(self.study.jobs, "convert").glob("[!.]*.json"))
        if converted:
            _say(
                f"{count_line(read_manifests(converted))} (results/scans.tsv, results/skipped.tsv)."
            )
        _say(f"Results are in {Path('results').resolve()}")


def _say(message: str) -> None:
    print(message, file=sys.stderr)
