"""The `mrmend` command. Each command imports what it needs when it runs, so `--help` is quick."""

import atexit
import gc
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mrmend import __version__
from mrmend.runtime.logs import reporting
from mrmend.scans.formats import TABLE_SUFFIX

app = typer.Typer(
    help="Remove artifacts from 3D head MRI, and compare the networks that do it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Scan = Annotated[
    Path,
    Argument(metavar="SCAN", help="A NIfTI or MGH file, or a folder or zip of one DICOM series."),
]
Output = Annotated[Path, Option("--output", "-o", help="The NIfTI file to write.")]
_LIST_OPTIONS = ("--only", "--include", "--exclude", "--participant-label", "--suffix")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"mrmend {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def correct(
    source: Annotated[
        Path,
        Argument(metavar="INPUT", help="A scan, a DICOM series, a folder or a BIDS dataset."),
    ],
    output: Annotated[
        Path, Option("--output", "-o", help="A NIfTI file for one scan; otherwise a folder.")
    ],
    model: Annotated[
        Path | None, Option(help="Weights that the workflow trained, in place of mrmend's own.")
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(
            metavar="NAME ...",
            help="What to repair. By default: spike, ghosting, noise. Only if named, since they "
            "can harm a good scan: bias, motion, blur, anisotropy, gamma.",
        ),
    ] = None,
    participant_label: Annotated[
        list[str] | None, Option(metavar="LABEL ...", help="Only these BIDS participants.")
    ] = None,
    suffix: Annotated[
        list[str] | None, Option(metavar="SUFFIX ...", help="BIDS images to take; T1w by default.")
    ] = None,
) -> None:
    """Repair scans, and show what was changed.

    Each result keeps its scan's grid and scale, and comes with a review page.
    """
    with reporting():
        from mrmend.correction import correct

        reports = correct(source, output, model, only, participant_label, suffix)
    raise typer.Exit(any(report["verdict"] == "failed" for report in reports))


@app.command(
    add_help_option=False,
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
)
def run(context: typer.Context) -> None:
    """Run the workflow in this folder. Takes Snakemake's arguments."""
    from mrmend.study.launch import snakemake_command

    command = snakemake_command(context.args)
    os.execv(command[0], command)


@app.command()
def convert(
    download: Annotated[
        Path, Argument(help="An ADNI download, a BIDS dataset, or a folder or zip of scans.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.")],
    include: Annotated[
        list[str] | None, Option(help="Only these image ids, or a table of them.")
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(help="Not these image ids, or a table of them.")
    ] = None,
    sample_sheet: Annotated[
        str | None, Option(help="A table with columns `path`, `subject` and perhaps `split`.")
    ] = None,
    subject_pattern: Annotated[
        str | None, Option(help="A regular expression whose group is the subject.")
    ] = None,
    configfile: Annotated[
        Path | None, Option(help="A workflow config, for its `patterns` and the above.")
    ] = None,
    salt_file: Annotated[
        Path | None, Option(help="A study's .mrmend-salt, to give DICOM patients its pseudonyms.")
    ] = None,
    jobs: Annotated[int, Option("--jobs", "-j", min=1, help="Scans at a time.")] = min(
        8, os.cpu_count() or 1
    ),
) -> None:
    """Convert the T1s of a download to NIfTI.

    Every input is listed, in scans.tsv or with its reason in skipped.tsv.
    """
    with reporting():
        from mrmend.cohorts.conversion import convert
        from mrmend.core.config import read_config
        from mrmend.study.settings import resolve

        options = {"include": include, "exclude": exclude, "sample_sheet": sample_sheet}
        options["subject_pattern"] = subject_pattern
        given = read_config(configfile) if configfile else {}
        given |= {key: value for key, value in options.items() if value}
        settings = resolve(given | {"data": str(download.absolute())})
        convert(download, output, settings, jobs, salt_file)


@app.command()
def corrupt(
    scan: Scan,
    output: Output,
    only: Annotated[
        list[str] | None,
        Option(
            metavar="NAME ...",
            help="Apply exactly these of: anisotropy, gamma, bias, motion, spike, blur, noise, "
            "ghosting.",
        ),
    ] = None,
    seed: Annotated[int, Option(help="The same seed gives the same result.")] = 0,
    style: Annotated[
        str,
        Option(
            metavar="torchio|scanner", help="`scanner` makes magnitude images, as a scanner does."
        ),
    ] = "torchio",
) -> None:
    """Add simulated artifacts to a scan.

    Each of the eight has probability 1/8, unless --only names them.
    """
    with reporting():
        from mrmend.commands.corrupt import corrupt_file

        corrupt_file(scan, output, seed, only, style)


@app.command()
def strip(
    scan: Scan,
    output: Annotated[Path, Option("--output", "-o", help="The NIfTI mask to write.")],
    engine: Annotated[
        str, Option(metavar="builtin|fsl", help="`fsl` needs FSL's bet on PATH.")
    ] = "builtin",
    crop: Annotated[
        bool, Option(help="Ignore all that is over 170 mm below the top of the head.")
    ] = True,
) -> None:
    """Make a brain mask with BET, on the scan's own grid."""
    with reporting():
        from mrmend.commands.strip import strip_file

        strip_file(scan, output, engine, crop)


@app.command()
def kspace(
    source: Annotated[
        Path,
        Argument(metavar="INPUT", help="Cartesian k-space: fastMRI, ISMRMRD, .cfl, .npy or .mat."),
    ],
    output: Output,
    method: Annotated[
        str, Option(metavar="NAME", help="sparse, gvtrans, cnn, self-attention, cs or zero-filled.")
    ] = "sparse",
    recipe: Annotated[
        str,
        Option(
            metavar="NAME", help="How a network is fitted: guided; plain, the paper's; sibling."
        ),
    ] = "guided",
    steps: Annotated[int, Option(min=1, help="Of the plain recipe; guided takes fewer.")] = 1000,
    width: Annotated[float, Option(min=0.001, max=1, help="Of the full generator.")] = 0.125,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same result.")] = 0,
) -> None:
    """Reconstruct an image from undersampled k-space.

    The result is a magnitude image. No method needs training data.
    """
    with reporting():
        from mrmend.commands.kspace import reconstruct_file
        from mrmend.kspace.problem import Options

        reconstruct_file(source, output, method, Options(recipe, steps, width, seed=seed))


def spread_lists(arguments: list[str]) -> list[str]:
    """Let `--only a b` and `--only a,b` mean `--only a --only b`, which is all that Typer knows."""
    spread: list[str] = []
    option = ""
    for argument in arguments:
        first = spread[-1:] == [option]
        if argument.startswith("-"):
            option = argument if argument in _LIST_OPTIONS else ""
            spread.append(argument)
        elif option and (first or not _is_an_input(argument)):
            values = [argument] if os.path.isfile(argument) else argument.split(",")  # noqa: PTH113
            spread += [word for value in values for word in (option, value)][first:]
        else:
            spread.append(argument)
    return spread


def _is_an_input(argument: str) -> bool:
    """A scan or a download that follows a list is not one of its items."""
    return os.path.exists(argument) and not TABLE_SUFFIX.search(argument)  # noqa: PTH110


def main() -> None:
    # Searching torch for garbage, while it loads and again at exit, takes over a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    arguments = sys.argv[1:]
    app(arguments if arguments[:1] == ["run"] else spread_lists(arguments), prog_name="mrmend")
