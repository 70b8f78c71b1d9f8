"""The `mrmend` command. Each command imports what it needs when it runs, so `--help` is quick."""

import gc
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mrmend import __version__
from mrmend.runtime.logs import reporting
from mrmend.runtime.memory import skip_last_collection
from mrmend.scans.formats import TABLE_SUFFIX

app = typer.Typer(
    help="Find and remove artifacts in 3D head MRI, and compare the networks that do it.",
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
Input = Annotated[
    Path, Argument(metavar="INPUT", help="A scan, a DICOM series, a folder or a BIDS dataset.")
]
BidsApp = Annotated[
    list[str] | None,
    Argument(metavar="[OUT participant|group]", help="As a BIDS App, in place of -o."),
]
Participants = Annotated[
    list[str] | None,
    Option(
        "--participant-label",
        "--participant_label",
        metavar="LABEL ...",
        help="Only these BIDS participants.",
    ),
]
Suffixes = Annotated[
    list[str] | None, Option(metavar="SUFFIX ...", help="BIDS images to take; T1w by default.")
]
Mask = Annotated[
    Path | None, Option(help="Your own brain mask; for several scans, a folder of masks.")
]
Device = Annotated[
    str, Option(metavar="auto|cpu|cuda", help="Where the networks run; `auto` prefers a GPU.")
]
_LIST_OPTIONS = (
    "--only",
    "--force",
    "--include",
    "--exclude",
    "--suffix",
    "--participant-label",
    "--participant_label",
)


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


def _output_and_level(output: Path | None, bids_app: list[str] | None) -> tuple[Path, str]:
    match output, bids_app or []:
        case Path(), []:
            return output, "participant"
        case None, [folder, "participant" | "group" as level]:
            return Path(folder), level
    raise typer.BadParameter("give either `-o OUT`, or `OUT participant` as to a BIDS App.")


@app.command()
def check(
    source: Input,
    bids_app: BidsApp = None,
    output: Annotated[Path | None, Option("--output", "-o", help="The folder to write.")] = None,
    participant_label: Participants = None,
    suffix: Suffixes = None,
    mask: Mask = None,
    ratings: Annotated[
        Path | None, Option(help="Exported by the page; by default, ratings.tsv in the output.")
    ] = None,
    faces: Annotated[bool, Option("--faces", help="Show whole slices, with the face.")] = False,
    device: Device = "auto",
) -> None:
    """Find the bad scans, and change none.

    It writes quality.tsv, quality.json, and quality.html, in which to rate the scans.
    """
    output, _ = _output_and_level(output, bids_app)
    with reporting():
        from mrmend.correction import check

        options = {"mask": mask, "ratings": ratings, "faces": faces, "device": device}
        rows = check(source, output, participant_label, suffix, **options)  # type: ignore[arg-type]
    raise typer.Exit(any(row["verdict"] == "failed" for row in rows))


@app.command()
def correct(
    source: Input,
    bids_app: BidsApp = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A NIfTI file for one scan; otherwise a folder.")
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(
            metavar="NAME ...",
            help="What may be repaired. By default: spike, zipper, ghosting, motion, noise, bias. "
            "Only if named, since they can harm a good scan: gibbs, blur, anisotropy, gamma.",
        ),
    ] = None,
    force: Annotated[
        list[str] | None, Option(metavar="NAME ...", help="Repair these, even if none is detected.")
    ] = None,
    mask: Mask = None,
    int16: Annotated[bool, Option("--int16", help="Store results as 16-bit integers.")] = False,
    save_field: Annotated[
        bool, Option("--save-field", help="Also write the shading that was divided out.")
    ] = False,
    model: Annotated[
        Path | None, Option(help="Weights that the workflow trained, in place of mrmend's own.")
    ] = None,
    participant_label: Participants = None,
    suffix: Suffixes = None,
    device: Device = "auto",
) -> None:
    """Repair scans, and show what was changed.

    Each result keeps its scan's grid and scale, and comes with a review page.
    """
    output, level = _output_and_level(output, bids_app)
    with reporting():
        from mrmend.correction.batch import Batch, correct

        if level == "group":
            return Batch(source, output).review()
        reports = correct(
            source,
            output,
            model,
            only,
            participant_label,
            suffix,
            force=force,
            mask=mask,
            int16=int16,
            save_field=save_field,
            device=device,
        )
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
            "ghosting. The scanner style also has: zipper, wrap, partial_fourier, interpolation, "
            "zeroed_air, defacing, stripping, resampling, integers.",
        ),
    ] = None,
    seed: Annotated[int, Option(help="The same seed gives the same result.")] = 0,
    style: Annotated[
        str,
        Option(metavar="torchio|scanner", help="`scanner` simulates an acquisition."),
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
        Argument(metavar="INPUT", help="Cartesian ISMRMRD, fastMRI, .dat, .cfl, .npy or .mat."),
    ],
    output: Output,
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help="unrolled, sparse, gvtrans, cnn, self-attention, cs, sense or zero-filled. "
            "With auto, held-out samples choose between the first two.",
        ),
    ] = "auto",
    recipe: Annotated[
        str,
        Option(metavar="NAME", help="How a generator is fitted: averaged, plain, sibling, guided."),
    ] = "averaged",
    steps: Annotated[int | None, Option(min=1, help="In place of the recipe's own.")] = None,
    width: Annotated[
        float | None, Option(min=0.001, max=1, help="As a share of the full generator.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same result.")] = 0,
    weight: Annotated[
        float | None, Option(help="Of the regularisation. By default, held-out samples choose it.")
    ] = None,
    maps: Annotated[
        Path | None, Option(metavar="FILE", help="Your own coil maps, as a .npy file.")
    ] = None,
    save_complex: Annotated[
        bool, Option("--save-complex", help="Also write the complex image.")
    ] = False,
    save_maps: Annotated[bool, Option("--save-maps", help="Also write the coil maps.")] = False,
    device: Device = "auto",
) -> None:
    """Reconstruct an image from undersampled k-space.

    The result is a magnitude image.
    """
    with reporting():
        from mrmend.commands.kspace import Request, reconstruct_file
        from mrmend.kspace.problem import Options

        options = Options(recipe, steps, width, seed=seed, weight=weight, device=device)
        reconstruct_file(source, output, Request(method, options, maps, save_complex, save_maps))


@app.command()
def doctor() -> None:
    """Say whether this machine is ready: torch, GPUs, disk, conda, FSL and Slurm.

    Each GPU is timed, and its results are compared with the CPU's. The status is 1 on a fault.
    """
    with reporting():
        from mrmend.commands.doctor import FAULT, examine

        faults = 0
        for part, state, text in examine():
            print(f"{part:<8}{state:<8}{text}", flush=True)
            faults += state == FAULT
        print(f"Not ready: {faults} fault{'s' * (faults > 1)}." if faults else "Ready.")
        raise SystemExit(bool(faults))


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
    skip_last_collection()
    arguments = sys.argv[1:]
    app(arguments if arguments[:1] == ["run"] else spread_lists(arguments), prog_name="mrmend")
