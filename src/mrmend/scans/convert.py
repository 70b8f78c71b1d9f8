"""Convert a whole download, and account for every input in `scans.tsv` or `skipped.tsv`."""

import logging
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, StrPath, write_json
from mrmend.core.logs import Ticker
from mrmend.scans.accounts import check_any_usable, count_line, write_accounts
from mrmend.scans.converter import Converter
from mrmend.scans.plan import Plan, plan_conversion

logger = logging.getLogger(__name__)


def convert(download: Path, folder: Path, settings: Record, threads: int) -> None:
    """Write NIfTI files and the two tables into `folder`."""
    source, target = download.resolve(), folder.resolve()
    if source == target or source.is_relative_to(target / "nifti") or target.is_file():
        raise MrmendError(f"The output '{folder}' must be a folder other than the download.")
    _check_is_ours(folder)
    plan = plan_conversion(download, settings, ignore=[folder])
    (folder / ".receipts").mkdir(parents=True, exist_ok=True)
    outcomes = carry_out(plan, folder, threads)
    write_accounts(outcomes, folder / "scans.tsv", folder / "skipped.tsv")
    check_any_usable(outcomes, download)
    fresh = Counter(row.get("fresh", False) for row in outcomes if "path" in row)
    logger.info("%s (%d new, %d there already)", count_line(outcomes), fresh[True], fresh[False])


def convert_shard(plan: StrPath, folder: StrPath, threads: int, manifest: StrPath) -> None:
    outcomes = carry_out(Plan.read(plan), Path(folder), threads)
    for row in outcomes:
        row |= {"path": str(Path(folder, row["path"]))} if "path" in row else {}
    write_json(manifest, outcomes)


def carry_out(plan: Plan, folder: Path, threads: int) -> list[Record]:
    converter, outcomes = Converter(folder, plan.selection), list(plan.skipped)
    ticker = Ticker()
    pool = ThreadPoolExecutor(threads)
    try:
        for done, rows in enumerate(pool.map(converter.convert, plan.acquisitions), start=1):
            outcomes += rows
            if ticker.due():
                logger.info("Converting: %d of %d", done, len(plan.acquisitions))
    finally:
        pool.shutdown(cancel_futures=True)
    for row in outcomes:
        if "reason" in row:
            logger.debug("Skipped %s: %s", row["source"], row["reason"])
    return outcomes


def _check_is_ours(folder: Path) -> None:
    """Refuse to replace files of these names that somebody else wrote."""
    clashes = [name for name in ("nifti", "scans.tsv", "skipped.tsv") if (folder / name).exists()]
    table = folder / "scans.tsv"
    ours = (folder / ".receipts").is_dir() or (
        table.is_file() and table.read_bytes().startswith(b"subject\timage_id\tpath\tsource\t")
    )
    if clashes and not ours:
        raise MrmendError(
            f"'{folder}' already has a {clashes[0]} of its own. Choose another folder."
        )
