"""`mrmend strip`."""

import logging
from dataclasses import replace
from pathlib import Path

from mrmend.brainmask.strip import millilitres, strip
from mrmend.scans.io import check_output, write_volume
from mrmend.scans.reader import read_input

logger = logging.getLogger(__name__)


def strip_file(source: Path, output: Path, engine: str, crop: bool) -> None:
    """Write a scan's brain mask. With `crop`, the neck is ignored."""
    check_output(output, source)
    mask = strip(read_input(source), engine, lowest=None if crop else 0)
    write_volume(output, replace(mask, description=""))
    logger.info(
        "Wrote %s: a brain of %.0f ml, by the %s engine.", output, millilitres(mask), engine
    )
