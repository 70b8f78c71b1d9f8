"""Start Snakemake on the installed workflow."""

import sys
from pathlib import Path

from mrmend.core.config import PIPELINE


def snakemake_command(arguments: list[str]) -> list[str]:
    """`config/paper.yaml` and its like mean the packaged files, where this folder has none."""
    located = [
        str(PIPELINE / word)
        if word.startswith("config/") and not Path(word).exists() and (PIPELINE / word).exists()
        else word
        for word in arguments
    ]
    return [sys.executable, "-m", "snakemake", "--snakefile", str(PIPELINE / "Snakefile"), *located]
