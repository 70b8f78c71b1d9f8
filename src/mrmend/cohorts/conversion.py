"""Convert a whole download, and account for every input in `scans.tsv` or `skipped.tsv`."""

import logging
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mrmend.cohorts.nifti_store import CACHE, NiftiFolder, NiftiStore
from mrmend.cohorts.outcomes import check_any_usable, count_line, outcome_tables
from mrmend.cohorts.plan import Plan, plan_conversion
from mrmend.cohorts.pseudonyms import SALT_FILE, make_salt, read_salt
from mrmend.cohorts.to_nifti import Converter
from mrmend.cohorts.visits import check_visits
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, StrPath, clear_leftovers, write_json
from mrmend.core.hashing import digest
from mrmend.core.ownership import may_replace_table, write_own_table
from mrmend.runtime.locks import open_lock, take
from mrmend.runtime.progress_bar import progress_bar
from mrmend.scans.formats import RELEASED_CACHE

logger = logging.getLogger(__name__)

_TABLES = {"scans.tsv": "subject\timage_id\tpath\tsource\t", "skipped.tsv": "source\treason\n"}


def convert(
    download: Path, folder: Path, settings: Record, threads: int, salt_file: Path | None = None
) -> None:
    """Write NIfTI files and the two tables into `folder`."""
    source, target = download.resolve(), folder.resolve()
    if source == target or source.is_relative_to(target / "nifti") or target.is_file():
        raise MrmendError(f"The output '{folder}' must be a folder other than the download.")
    store, stored = NiftiFolder(folder), (folder / RELEASED_CACHE).is_dir()
    given_salt = read_salt(salt_file) if salt_file else None
    _check_is_ours(store)
    plan = plan_conversion(download, settings, ignore=[folder])
    with open_lock(folder / CACHE / "lock") as lock:
        if not take(lock):
            logger.info("Waiting for any other conversion into %s.", folder)
        if take(lock, wait=True):
            clear_leftovers(folder)
        has_dicom = any(i.dicom and i.layout == "plain" for a in plan.acquisitions for i in a)
        salt = _salt(store, given_salt, stored) if has_dicom else None
        outcomes = carry_out(plan, Converter(store, plan.selection, salt), threads)
        kept = [row for row in outcomes if "path" in row]
        check_visits(kept, stored)
        for name, text in zip(_TABLES, outcome_tables(outcomes), strict=True):
            write_own_table(folder / name, text, store.cache)
    listed = {folder / row["path"] for row in kept}
    for path in sorted(set(folder.glob("nifti/[!.]*.nii.gz")) - listed):
        logger.warning("%s is from an earlier run, and is no longer in scans.tsv.", path)
    check_any_usable(outcomes, download)
    fresh = Counter(row.get("fresh", False) for row in kept)
    logger.info("%s (%d new, %d there already)", count_line(outcomes), fresh[True], fresh[False])


def convert_shard(
    plan_file: StrPath, folder: StrPath, salt_file: StrPath | None, threads: int, manifest: StrPath
) -> None:
    """Convert one part of a study's plan, and list the outcomes in `manifest`."""
    plan, salt = Plan.read(plan_file), read_salt(salt_file) if salt_file else None
    outcomes = carry_out(plan, Converter(NiftiStore(Path(folder)), plan.selection, salt), threads)
    for row in outcomes:
        row |= {"path": str(Path(folder, row["path"]))} if "path" in row else {}
        row["source"] = row.pop("shared_source", row["source"])  # It goes into `results/`.
    write_json(manifest, outcomes)


def carry_out(plan: Plan, converter: Converter, threads: int) -> list[Record]:
    """The outcome of every input of the plan, converted or skipped."""
    outcomes, pool = list(plan.skipped), ThreadPoolExecutor(threads)
    try:
        with progress_bar("Converting", len(plan.acquisitions)) as report:
            for done, rows in enumerate(pool.map(converter.convert, plan.acquisitions), start=1):
                outcomes += rows
                report(done)
    finally:
        pool.shutdown(cancel_futures=True)
    for row in outcomes:
        if "reason" in row:
            level = logging.WARNING if row.get("passing") else logging.DEBUG
            logger.log(level, "Skipped %s: %s", row["source"], row["reason"])
    return outcomes


def _salt(store: NiftiStore, given: bytes | None, stored: bool) -> bytes | None:
    """The given salt; else the folder's own; else that of the study in the working folder."""
    used, own, salt = store.cache.last("salt"), store.folder / SALT_FILE, given
    if given is None:
        if stored and used is None:
            return None
        if used is None and not Path(SALT_FILE).exists():
            make_salt(own)
        salts = [read_salt(path) for path in (own, Path(SALT_FILE)) if path.exists()]
        salt = next((each for each in salts if used in (None, digest(each.hex()))), None)
    if salt is None:
        raise MrmendError(
            f"The subjects in '{store.folder}' were named with a salt that is not there. "
            "Give it with --salt-file, or choose another folder."
        )
    store.cache.put("salt", "", digest(salt.hex()))
    return salt


def _check_is_ours(store: NiftiStore) -> None:
    """Refuse to replace what somebody else wrote, or edited."""
    folder = store.folder
    for name, start in _TABLES.items():
        if not may_replace_table(folder / name, store.cache, start):
            raise MrmendError(
                f"'{folder}' already has a {name} of its own, or one that was edited. "
                "Move it, or choose another folder."
            )
    marked = any((folder / name).exists() for name in (CACHE, RELEASED_CACHE, "scans.tsv"))
    if (folder / "nifti").exists() and not marked:
        raise MrmendError(f"'{folder}' already has a nifti of its own. Choose another folder.")
