"""Shading removal beside SimpleITK's N4, both inside BET's mask.

python -m benchmarks.shading SCAN ...

Each figure is in percent, and in the brain:

own      the RMS of the log field that is found in the scan as it is
coils    how far the results differ for two coils' shading, which is 30% apart
again    the shading that is added to the method's own result
noise    how far Rician noise, a tenth of bright tissue, moves the result
lesion   the contrast that a 6 mm lesion keeps under the first coil, against the same place without
stroke   the same for a lesion of about 150 ml

mrmend's figures are with its guard: a scan that is not shaded is left as it is.
"""

import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

from mrmend.artifacts.scanner import coils
from mrmend.brainmask.strip import strip
from mrmend.core.geometry import contiguous
from mrmend.core.head import BRAIN_PERCENTILE
from mrmend.evaluation.classical import n4_log_field
from mrmend.mend.native.shading import flatten
from mrmend.quality.tissues import fit
from mrmend.scans.reader import read_input

APART = 0.3
# From the brain's centre, and the radii, in mm.
LESIONS = {"lesion": ((-26, 0, 25), (3, 3, 3)), "stroke": ((-42, 0, 15), (28, 48, 32))}


def ours(volume, spacing, brain):
    """The log field that is removed."""
    tissues = fit(volume, spacing, brain)
    if tissues is None or not tissues.is_shaded:
        return torch.zeros_like(volume)
    return flatten(volume, tissues)[1].log_()


def n4(volume, spacing, brain):
    mask = (brain & (volume > 0)).numpy()
    return torch.from_numpy(n4_log_field(volume.clamp(min=1e-3).numpy(), spacing, mask))


def two_coils(volume, spacing, brain, random):
    """Two log fields that are 30% apart in the brain, and not much alike."""
    scene = SimpleNamespace(spacing=spacing)
    while True:
        first, second = (
            coils.apply_shading(torch.ones_like(volume), scene, **draw).log_()
            for draw in (coils.draw_shading(random, [1, 1]) for _ in range(2))
        )
        apart = (first - second)[brain].std()
        if apart > max(first[brain].std(), second[brain].std()) / 1.5:
            return first * APART / apart, second * APART / apart


def ellipsoid(spacing, brain, offset, radii):
    centre = brain[::2, ::2, ::2].nonzero().float().mean(0) * 2
    x, y, z = (
        (((torch.arange(side) - middle) * size - shift) / radius) ** 2
        for side, middle, size, shift, radius in zip(
            brain.shape, centre, spacing, offset, radii, strict=True
        )
    )
    return (x[:, None, None] + y[:, None] + z <= 1) & brain


def scaled(volume, brain):
    return volume / float(np.percentile(volume[brain][::11], BRAIN_PERCENTILE))


def figures(method, volume, spacing, brain):
    def removed(voxels):
        field = method(scaled(voxels, brain), spacing, brain)
        return field.sub_(field[brain].mean())

    def spread(field):
        return 100 * float(field[brain].std())

    random = np.random.default_rng(0)
    first, second = two_coils(volume, spacing, brain, random)
    start = time.process_time()
    own = method(volume, spacing, brain)
    seconds = time.process_time() - start
    shaded = volume * first.exp()
    field = removed(shaded)
    real, imaginary = torch.from_numpy(0.1 * random.standard_normal((2, *volume.shape), "f4"))
    found = {
        "own": spread(own),
        "coils": spread(first - field - second + removed(volume * second.exp())),
        "again": spread(removed(volume / own.exp())),
        "noise": spread(removed(torch.hypot(volume + real, imaginary)) - own),
    }
    healthy = shaded / field.exp()
    for name, place in LESIONS.items():
        lesion = ellipsoid(spacing, brain, *place)
        sick = torch.where(lesion, shaded / 2, shaded)
        result, rest = sick / removed(sick).exp(), brain & ~lesion
        level = result[lesion].mean() / result[rest].mean()
        found[name] = 200 * float(1 - level * healthy[rest].mean() / healthy[lesion].mean())
    return found | {"seconds": seconds}


def main(paths):
    for path in map(Path, paths):
        scan = read_input(path).to_ras()
        brain = torch.from_numpy(contiguous(strip(scan).voxels))
        volume = scaled(torch.from_numpy(contiguous(scan.voxels)).float(), brain)
        print(path.name)
        for name, method in (("mrmend", ours), ("N4", n4)):
            found = figures(method, volume, scan.spacing, brain)
            print(f"  {name:7}", *(f"{key} {value:6.2f} " for key, value in found.items()))


if __name__ == "__main__":
    main(sys.argv[1:])
