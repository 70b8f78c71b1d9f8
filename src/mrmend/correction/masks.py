"""Match a user's own brain masks with their scans."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from mrmend.core.errors import MrmendError
from mrmend.core.inputs import File
from mrmend.correction.jobs import Job
from mrmend.scans.formats import VOLUME_SUFFIX, stem
from mrmend.scans.listing import list_files
from mrmend.scans.reader import files_of

_ENDING = re.compile(r"(_desc-brain|_brain)?_mask$")


def with_masks(jobs: list[Job], mask: Path | None) -> list[Job]:
    """`mask` is one scan's file, or a folder in which each scan's mask has the scan's own path.

    Its name may end in `_mask`, `_brain_mask` or `_desc-brain_mask`, after a BIDS suffix or in its
    place. A scan with no mask, or with several, fails.
    """
    if mask is None:
        return jobs
    if not mask.is_dir():
        if sum(not job.skip for job in jobs) > 1:
            raise MrmendError(f"--mask '{mask}' is one file. For several scans, give a folder.")
        return [replace(job, mask=files_of(mask)) for job in jobs]
    masks: dict[str, list[File]] = defaultdict(list)
    for file in (file for file in list_files(mask) if VOLUME_SUFFIX.search(file.name)):
        masks[stem(file.source)].append(file)
    marked: dict[str, list[str]] = defaultdict(list)
    for name in filter(_ENDING.search, masks):
        marked[_ENDING.sub("", name)].append(name)

    def matched(job: Job) -> Job:
        own = stem(job.scan)
        bare = own.removesuffix(f"_{job.suffix}") if job.suffix else own
        names = marked.get(own) or marked.get(bare) or [own] * (own in masks)
        if len(names) == 1 and masks[names[0]][0].path != job.files[0].path:
            return replace(job, mask=masks[names[0]])
        return replace(
            job, problem=f"it has {'several masks' if names[1:] else 'no mask'} in --mask"
        )

    return [job if job.problem or job.skip else matched(job) for job in jobs]
