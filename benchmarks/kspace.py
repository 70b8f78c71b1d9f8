"""Every k-space method beside BART's `pics`, on the same slices, masks and constraints.

BART gets, for each slice, the regulariser, weight and coil maps that score best against the
reference. No other method sees the reference. Rows are appended to a table.
"""

import argparse
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage
from skimage.data import shepp_logan_phantom
from skimage.transform import resize

from benchmarks.speed.measure import append_row
from mrmend.core.hashing import derive_seed
from mrmend.evaluation.kspace import scores
from mrmend.kspace import masks, parse, simulation
from mrmend.kspace.espirit import coil_maps
from mrmend.kspace.methods import choose, reconstruct
from mrmend.kspace.problem import Options
from mrmend.kspace.raw import Raw
from mrmend.runtime.memory import reuse_freed_memory
from mrmend.scans.reader import read_input

SETTINGS = {"magnitude": (1, 0.0), "coils": (8, 0.01)}
FIRST_WEIGHTS = {"magnitude": 3e-4, "coils": 2e-3}
FACTOR = 1.7  # Between neighbouring weights.


def write_cfl(stem, array):
    """`[coils, y, x]` in BART's order."""
    Path(f"{stem}.hdr").write_text("# Dimensions\n{1} {2} 1 {0}\n".format(*array.shape))
    array.astype(np.complex64).transpose(0, 2, 1).tofile(f"{stem}.cfl")


def bart(kspace, setting, rate):
    """The best image; the seconds that it and `ecalib` took, without the search; its options."""
    with tempfile.TemporaryDirectory() as folder:

        def run(*words):
            start = time.monotonic()
            subprocess.run(["bart", *map(str, words)], cwd=folder, check=True, capture_output=True)
            return time.monotonic() - start

        @cache
        def pics(kind, power, maps):
            weight, real = FIRST_WEIGHTS[setting] * FACTOR**power, ["-c"] * (setting == "magnitude")
            words = ("-w", 1, "-i", 200, *real, "-R", f"{kind}:3:0:{weight}", "k", maps, "out")
            seconds = run("pics", *words)
            image = np.fromfile(f"{folder}/out.cfl", np.complex64).reshape(kspace.shape[:0:-1]).T
            return np.abs(image), seconds

        def score(options):
            return rate(pics(*options)[0])

        def climbed(kind, power=0):
            """The options at a weight that beats both of its neighbours."""
            best = max(((kind, power + step, "ours") for step in (0, 1, -1)), key=score)
            return best if best[1] == power or abs(power) > 4 else climbed(kind, best[1])

        write_cfl(f"{folder}/k", kspace)
        write_cfl(f"{folder}/ours", coil_maps(kspace))
        best, calibration = max(map(climbed, "WT"), key=score), 0.0
        if len(kspace) > 1:
            calibration = run("ecalib", "-m1", "k", "own")
            best = max(best, (*best[:2], "own"), key=score)
        return pics(*best)[0], pics(*best)[1] + calibration, best


def case(path, lesions):
    """A slice, its head, and the lesions that were added to it: twelve, 4 to 7 pixels across."""
    if path.name == "shepp-logan":
        clean = resize(shepp_logan_phantom(), (224, 224)).astype(np.float32)
        head = ndimage.binary_fill_holes(clean > 0.05)
    else:
        (clean,), (head,) = simulation.brain_slices(read_input(path), 1)
    random, added = np.random.default_rng(0), np.zeros_like(clean)
    deep = np.argwhere(ndimage.binary_erosion(head, iterations=25))
    for number, centre in enumerate(random.choice(deep, 12 * lesions, replace=False)):
        distance = np.linalg.norm(np.indices(clean.shape).T - centre, axis=2).T
        added += (-1) ** number * 0.15 * (2 + number / 7 - distance).clip(0, 1)
    ill = (clean + added).clip(min=0)
    return ill, head, ill - clean


def faithfulness(image, clean, head, added):
    """The largest error in the head after a blur of 1.5 pixels; and the lesions' share kept."""
    false = np.abs(ndimage.gaussian_filter(image - clean, 1.5))[head].max()
    kept = 1 + ((image - clean) * added).sum() / (added**2).sum() if added.any() else np.nan
    return {"false": false, "kept": kept}


def compare(path, setting, acceleration, methods, lesions):
    clean, head, added = case(path, lesions)
    seed = derive_seed("benchmark", path.name)
    mask = masks.make_mask("variable-density", clean.shape, acceleration, seed)
    kspace = simulation.acquire(clean, *SETTINGS[setting], seed) * mask
    for name in methods:
        start, note = time.monotonic(), ""
        if name == "bart":
            image, seconds, note = bart(kspace, setting, lambda x: scores(x, clean, head)["psnr"])
        else:
            method, recipe = parse(name)
            options = Options(recipe, real=setting == "magnitude")
            note = choose(Raw(kspace[None]), options) if method == "auto" else method
            image, seconds = reconstruct(kspace[None], note, options)[0], time.monotonic() - start
        row = {"setting": setting, "R": acceleration, "method": name, "head": path.name[:16]}
        row |= scores(image, clean, head) | faithfulness(image, clean, head, added)
        yield row | {"seconds": seconds, "note": str(note)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heads", nargs="+", type=Path, help="Scans, or the word shepp-logan.")
    parser.add_argument("--lesions", action="store_true")
    parser.add_argument("--methods", default="zero-filled,cs,bart,sparse,unrolled,auto")
    parser.add_argument("--settings", default=",".join(SETTINGS))
    parser.add_argument("--accelerations", default="4,8")
    parser.add_argument("--table", type=Path, default=Path("kspace.tsv"))
    arguments = parser.parse_args()
    reuse_freed_memory()
    reconstruct(np.eye(16, dtype=np.complex64)[None, None], "unrolled")  # Loads the weights.
    methods = arguments.methods.split(",")
    for path in arguments.heads:
        for setting in arguments.settings.split(","):
            for acceleration in map(int, arguments.accelerations.split(",")):
                for row in compare(path, setting, acceleration, methods, arguments.lesions):
                    append_row(arguments.table, row)
    groups = pd.read_csv(arguments.table, sep="\t").groupby(["setting", "R", "method"])
    print(groups[["psnr", "ssim_head", "false", "kept", "seconds"]].mean().round(3).to_string())
