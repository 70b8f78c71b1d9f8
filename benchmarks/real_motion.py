"""`mrmend correct` on people who moved: python -m benchmarks.real_motion MRART_DOWNLOAD

Each moved scan is scored against its registered still twin, beside the best of several plain
smoothings. With --picture, the scan that has the largest error is drawn.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage

from benchmarks import real
from mrmend.brainmask.strip import strip
from mrmend.correction import Corrector
from mrmend.correction.methods import repairs_of
from mrmend.evaluation.pairs import Twin, register
from mrmend.scans.io import read_scan, write_volume

SMOOTHINGS = (0.4, 0.5, 0.6, 0.8)  # σ, in voxels.


def pair(path: Path) -> tuple:
    """The moved scan, and its `Twin`."""
    moved, still = (read_scan(each).to_ras() for each in (path, real.still_twin(path)))
    return moved, register(still, moved, strip(moved).voxels)


def rows(path: Path, score: int, keep: Path | None):
    moved, twin = pair(path)
    result, report = Corrector()(moved)
    before = twin.psnr(moved.voxels)
    smoothed = max(twin.psnr(ndimage.gaussian_filter(moved.voxels, s)) for s in SMOOTHINGS)
    row = {
        "scan": path.name,
        "score": score,
        "psnr": before,
        "gain": twin.psnr(result.voxels) - before,
    }
    row |= {"smoothing": smoothed - before, "repairs": "+".join(repairs_of(report))}
    row |= {f"motion {when}": values["motion"] for when, values in report["quality"].items()}
    if keep:
        write_volume(keep / path.name, result)
    yield row | {"verdict": report["verdict"], "slices": slices(moved.voxels, result.voxels, twin)}


def slices(moved: np.ndarray, result: np.ndarray, twin: Twin) -> list[np.ndarray]:
    """The axial slice through the upper brain in which the moved scan's error is largest."""
    x, y, z = ndimage.find_objects(twin.brain.astype(np.uint8))[0]
    errors = np.square(twin.error(moved)).sum((0, 1))
    lowest = (z.start + 2 * z.stop) // 3 - 8
    near = np.s_[
        x.start - 6 : x.stop + 6, y.start - 6 : y.stop + 6, lowest + errors[lowest:].argmax()
    ]
    return [
        np.rot90(v[near]) / np.percentile(v[twin.brain], 90) for v in (moved, result, twin.still)
    ]


def main() -> None:
    options = real.parser(__doc__)
    options.add_argument("download", type=Path)
    options.add_argument("--picture", type=Path)
    options.add_argument("--keep", type=Path, help="a folder for the repaired scans")
    given = options.parse_args()
    scans = dict(real.rated_scans(given.download))
    moved = [
        path for path in scans if path != real.still_twin(path) and real.still_twin(path) in scans
    ]
    table = real.table(rows, [(path, scans[path], given.keep) for path in moved], given)
    print(table.drop(columns="slices").round(4).to_string(index=False))
    print(table[["gain", "smoothing"]].agg(["mean", "min", "max"]).round(2))
    if given.picture:
        worst = table.loc[table.psnr.idxmin()]
        figure, axes = plt.subplots(
            1, 3, figsize=(10, 4.4), facecolor="black", layout="constrained"
        )
        titles = ("The person nodded", "After mrmend correct", "The same person, lying still")
        for axis, image, title in zip(axes, worst.slices, titles, strict=True):
            axis.imshow(image, cmap="gray", vmin=0.2, vmax=1.15, interpolation="bicubic")
            axis.set_title(title, color="white")
            axis.set_axis_off()
        figure.savefig(given.picture, dpi=110)


if __name__ == "__main__":
    main()
