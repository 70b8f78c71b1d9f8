"""Train the networks that come with mrmend. docs/model-card.md has the commands."""

import json
import re
from pathlib import Path
from typing import Annotated

import torch
import typer
from typer import Option

from mrmend.cohorts.nifti_store import identify
from mrmend.cohorts.seen import LIST, marks_of
from mrmend.core.cache import sha256
from mrmend.core.errors import unknown_choice
from mrmend.core.files import Record, write_json
from mrmend.pretraining.heads import heads_in, prepare
from mrmend.runtime.logs import reporting
from mrmend.scans.reader import read_input
from mrmend.training.recipe import Recipe
from mrmend.training.store import trained
from mrmend.training.weights import read_tensors, write_tensors

# Each network's sizes, its crops a step, and its steps a simulated scan.
_NETWORKS: dict[str, tuple[Record, int, float]] = {
    "outliner": ({"widths": [16, 32, 48, 48]}, 3, 1 / 3),
    "inspector": ({"widths": [16, 32, 48, 64]}, 12, 8),
    "steadier": ({"widths": [32, 48], "stages": 3}, 2, 50),
    "unrolled": ({"widths": [32, 64, 96]}, 3, 10),
}

app = typer.Typer(help=__doc__, add_completion=False, pretty_exceptions_enable=False)


@app.command()
def heads(scans: list[Path], output: Annotated[Path, Option("--output", "-o")]) -> None:
    """Prepare still, whole-head T1 scans for training."""
    with reporting():
        for scan in scans:
            prepare(scan, output)


@app.command()
def seen(scans: list[Path]) -> None:
    """Record all the scans that any shipped network was trained or validated on."""
    with reporting():
        checksums = (identify(read_input(scan))["checksum"] for scan in scans)
        marks = map(marks_of, (scan.name for scan in scans), checksums, strict=True)
        write_json(LIST, sorted(min(each, key=len) for each in marks))


@app.command()
def train(
    network: str,
    folder: Path,
    output: Annotated[Path, Option("--output", "-o")],
    minutes: float = 60,
    hold_out: Annotated[str, Option(help="A regular expression on the heads' names.")] = "^$",
    start: Annotated[Path | None, Option(help="Weights to go on from.")] = None,
    sizes: Annotated[str, Option(help="JSON, in place of the network's own.")] = "{}",
    learning_rate: float = 1.5e-3,
    batch: Annotated[int | None, Option(help="Crops a step.")] = None,
    reuse: Annotated[float | None, Option(help="Steps a simulated scan.")] = None,
    crop: Annotated[int, Option(help="The steadier's, or the unrolled network's.")] = 32,
    rounds: Annotated[int, Option(help="Those that train the unrolled network.")] = 3,
    boost: Annotated[float, Option(help="A factor on the steadier's errors.")] = 1.0,
    seed: int = 0,
) -> None:
    """Train `outliner`, `inspector`, `steadier` or `unrolled` on a folder of heads. It resumes."""
    with reporting():
        if network not in _NETWORKS:
            raise unknown_choice("network", network, _NETWORKS)
        arguments, usual_batch, usual_reuse = _NETWORKS[network]
        own: dict[str, Record] = {
            "steadier": {"side": crop, "boost": boost},
            "unrolled": {"side": crop, "rounds": rounds},
        }
        recipe = Recipe(
            network=network,
            arguments=arguments | json.loads(sizes),
            objective={"reuse": reuse or usual_reuse} | own.get(network, {}),
            resolution=256,
            artifacts={},
            seed=seed,
            repeat=0,
            steps=None,
            minutes=minutes,
            learning_rate=learning_rate,
            betas=[0.9, 0.99],
            schedule="cosine",
            clip=1.0,
            batch_size=batch or usual_batch,
            accumulation=1,
            mixed_precision=True,
            checkpointing=False,
            validations=1,
            validation_draws=4 if hold_out == "^$" else 24,
        )
        scans = [
            {"scan": path.stem, "key": sha256(path), "clean": str(path)}
            | {"split": "validation" if re.search(hold_out, path.stem) else "train"}
            for path in heads_in(folder)
        ]
        torch.backends.cudnn.benchmark = True  # Every crop has the same size.
        summary = trained(network, recipe, scans, folder / "runs", str(start) if start else None)
        tensors, about = read_tensors(summary["weights"], "weights")
        earlier = read_tensors(start, "weights")[1].get("training", []) if start else []
        facts = {k: summary[k] for k in ("steps", "seconds", "hardware", "validation_psnr")}
        facts["heads"] = [scan["scan"] for scan in scans if scan["split"] == "train"]
        about |= {"grid": None, "voxel_mm": None, "training": [*earlier, facts]}
        write_tensors(
            output,
            "weights",
            {name: t.half() if t.ndim > 1 else t for name, t in tensors.items()},
            about,
        )


if __name__ == "__main__":
    app()
