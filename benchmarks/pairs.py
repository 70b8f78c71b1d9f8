"""`mrmend correct` on real motion, against the still twin: python -m benchmarks.pairs DOWNLOAD

DOWNLOAD is any part of MR-ART, as for `benchmarks.mrart`. Gains are in dB, in the brain, with
smooth shading divided out. Smoothing is by the Gaussian that does best on each scan. `error` is the
true RMS error against the twin, which holds the noise of both scans, and `check` is mrmend's
estimate of motion. `forced` is a still scan's PSNR against itself, after `--force motion`.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage

from benchmarks import real
from mrmend.brainmask.strip import strip
from mrmend.correction import Corrector
from mrmend.evaluation.pairs import Twin, register
from mrmend.scans.io import read_scan, write_volume

ABOVE_THE_MIDDLE_MM = 24  # The slice that is drawn, which is far from the face.


def rows(path: Path, score: int, folder: Path | None):
    scan = read_scan(path).to_ras()
    brain = strip(scan).voxels
    result, report = Corrector()(scan)
    row = {"scan": path.name.removesuffix("_T1w.nii.gz"), "score": score}
    checks = {f"check {when}": values["motion"] for when, values in report["quality"].items()}
    if path == real.still_twin(path):
        twin = Twin.of(scan.voxels, brain, scan.spacing)
        forced = twin.psnr(Corrector(force=["motion"])(scan)[0].voxels)
        yield row | checks | {"changed": report["changed"], "forced": forced}
        return
    twin = register(read_scan(real.still_twin(path)).to_ras(), scan, brain)
    before, after = twin.psnr(scan.voxels), twin.psnr(result.voxels)
    row |= {
        "psnr": before,
        "gain": after - before,
        "smoothing": twin.psnr_smoothed(scan.voxels) - before,
    }
    errors = {"error before": 10 ** (-before / 20), "error after": 10 ** (-after / 20)}
    if folder:
        write_volume(folder / path.name, result)
        draw(folder / f"{row['scan']}.png", scan.voxels, result.voxels, twin)
    yield row | errors | checks | {"verdict": report["verdict"]}


def draw(path: Path, before: np.ndarray, after: np.ndarray, twin: Twin) -> None:
    height = round(ndimage.center_of_mass(twin.brain)[2] + ABOVE_THE_MIDDLE_MM / twin.spacing[2])
    inside = twin.brain[:, :, height]
    (near,) = ndimage.find_objects(ndimage.maximum_filter(inside, 15).astype(int))
    panels = {"Moved": before, "Repaired": after, "Still twin": twin.still}
    figure, axes = plt.subplots(1, 4, figsize=(11, 3.7), layout="constrained")
    for axis, (title, voxels) in zip(axes, panels.items(), strict=False):
        top = np.percentile(voxels[:, :, height][inside], 90)
        axis.imshow(voxels[*near, height].T / top, "gray", vmin=0.4, vmax=1.15, origin="lower")
        axis.set_title(title)
    removed = (before - after)[*near, height].T / np.percentile(before[twin.brain], 90)
    axes[3].imshow(removed, "gray", vmin=-0.0625, vmax=0.0625, origin="lower")
    axes[3].set_title("Removed (6× the contrast)")
    for axis in axes:
        axis.axis("off")
    figure.savefig(path, dpi=110)
    plt.close(figure)


def main() -> None:
    options = real.parser(__doc__)
    options.add_argument("download", type=Path)
    options.add_argument("--keep", type=Path, help="a folder for the results and their pictures")
    given = options.parse_args()
    scans = [pair for pair in real.rated_scans(given.download) if real.still_twin(pair[0]).exists()]
    table = real.table(rows, [(*pair, given.keep) for pair in scans], given)
    moved = table.gain.notna()
    for part in (table[moved], table[~moved]):
        print(part.dropna(axis=1, how="all").head(24).round(4).to_string(index=False), end="\n\n")
    print(table[moved][["gain", "smoothing"]].agg(["count", "mean", "min"]).round(2))


if __name__ == "__main__":
    main()
