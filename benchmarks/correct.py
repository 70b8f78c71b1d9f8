"""`mrmend correct` on heads that its weights never saw, at their own resolution.

Each head gets eight 6 mm lesions, then each artifact in turn. PSNR is taken after a best-fit gain:
one number for bias, and otherwise a cubic log-polynomial field. Rows are appended to a table.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import ndimage
from skimage.filters import threshold_multiotsu

from benchmarks.peers import n4, non_local_means
from benchmarks.speed.measure import append_row
from mrmend.artifacts import NAMES, bias, corrupt
from mrmend.brainmask.strip import strip
from mrmend.core.filters import pool, steps_of
from mrmend.core.hashing import derive_seed
from mrmend.core.head import intensity_scale
from mrmend.core.metrics import psnr
from mrmend.correction import Corrector
from mrmend.runtime.memory import reuse_freed_memory
from mrmend.scans.reader import read_input
from mrmend.scans.volume import Volume

CASES = [
    *(("torchio", name) for name in ("spike", "noise", "ghosting", "bias", "blur", "anisotropy")),
    *(("torchio", "motion"), ("scanner", "spike"), ("scanner", "noise"), ("scanner", "motion")),
]


def fitted(volume, clean, spacing, field):
    """The volume under the gain that brings it closest to the clean head."""
    if field:
        steps = steps_of(spacing, 8)
        ours, true = (pool(each, steps).numpy() for each in (volume, clean))
        head = (true > 0.1) & (ours > 0.03)
        places = ((np.argwhere(head) + 0.5) * steps - 0.5) / (np.array(volume.shape) - 1) * 2 - 1
        basis, weights = (places[:, None] ** bias.exponents(3)).prod(2), true[head]
        ratio = np.log(true[head] / ours[head])
        coefficients = np.linalg.lstsq(basis * weights[:, None], ratio * weights)[0]
        inside = basis @ coefficients
        log = bias.log_field(volume, coefficients.tolist(), 3)
        volume = volume * log.clamp_(inside.min() - 0.1, inside.max() + 0.1).exp_()
    return volume * float((volume * clean).mean() / volume.square().mean())


class Head:
    def __init__(self, path):
        scan = read_input(path).to_ras()
        voxels = np.ascontiguousarray(scan.voxels) / np.float32(intensity_scale(scan.voxels))
        self.name, self.affine, self.spacing = path.name[:16], scan.affine, scan.spacing
        self.brain = strip(scan, "builtin").voxels.astype(bool)
        self.lesions = self._add_lesions(voxels)
        self.clean = torch.from_numpy(voxels)
        self.levels = threshold_multiotsu(voxels[self.brain], 3)

    def _add_lesions(self, voxels):
        """In the most even tissue deep in the brain, dark and bright in turn."""
        steps = np.array(steps_of(self.spacing, 4))
        small, inside = (
            pool(torch.from_numpy(a).float(), steps).numpy() for a in (voxels, self.brain)
        )
        rough = ndimage.maximum_filter(small, 3) / (ndimage.minimum_filter(small, 3) + 1e-3)
        rough[~ndimage.binary_erosion(inside > 0.99, iterations=3)] = np.inf
        lesions = []
        for factor in (0.5, 1.5) * 4:
            place = np.array(np.unravel_index(rough.argmin(), rough.shape))
            rough[tuple(slice(max(0, p - 5), p + 6) for p in place)] = np.inf
            reach = np.ceil(7 / np.array(self.spacing)).astype(int)
            centre = place * steps + steps // 2
            near = tuple(slice(c - r, c + r + 1) for c, r in zip(centre, reach, strict=True))
            distance = np.linalg.norm(
                (np.indices(2 * reach + 1).T - reach) * self.spacing, axis=-1
            ).T
            voxels[near][distance <= 3] *= factor
            lesions.append((near, distance <= 2.2, (distance > 4.5) & (distance < 7)))
        return lesions

    def measure(self, volume, field=True):
        best = fitted(volume, self.clean, self.spacing, field)
        voxels, clean = best.numpy(), self.clean.numpy()
        kept = [
            (voxels[n][core].mean() - voxels[n][rim].mean())
            / (clean[n][core].mean() - clean[n][rim].mean())
            for n, core, rim in self.lesions
        ]
        counts = [
            np.bincount(np.digitize(v[self.brain], self.levels), minlength=3)
            for v in (voxels, clean)
        ]
        grey, white = 100 * (counts[0][1:] / counts[1][1:] - 1)
        error = psnr(float((best - self.clean).square().mean()))
        return {
            "psnr": error,
            "grey": grey,
            "white": white,
            "dark": np.mean(kept[::2]),
            "bright": np.mean(kept[1::2]),
        }


def trial(head, corrector, style, name, draw, peers):
    seed = derive_seed("correct", head.name, style, name, draw)
    spoiled, applied = corrupt(head.clean, head.spacing, seed, [name] if name else [], style=style)
    result, report = corrector(Volume(spoiled.numpy(), head.affine))
    field = name != "bias"
    before = head.measure(spoiled, field)
    row = {"head": head.name, "style": style, "artifact": name or "none", "draw": draw}
    row |= {f"{key}_before": before[key] for key in ("psnr", "grey", "white")}
    row |= head.measure(torch.from_numpy(np.ascontiguousarray(result.voxels)), field)
    row |= {
        "gain": row["psnr"] - before["psnr"],
        "found": "+".join(report["artifacts"]),
        "peer_gain": np.nan,
    }
    if peers and name in ("bias", "noise"):
        voxels = spoiled.numpy()
        if name == "bias":
            other = n4(voxels, head.spacing)
        else:
            other = non_local_means(voxels, applied[0]["std"], rician=style == "scanner")
        row["peer_gain"] = head.measure(torch.from_numpy(other), field)["psnr"] - before["psnr"]
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heads", nargs="+", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--draws", type=int, default=2)
    parser.add_argument("--peers", type=int, default=1, help="draws on which to run N4 and NLM")
    parser.add_argument("--only", nargs="+", help="artifacts")
    parser.add_argument("--table", type=Path, default=Path("correct.tsv"))
    arguments = parser.parse_args()
    reuse_freed_memory()
    corrector = Corrector(arguments.model, [name for name in NAMES if name != "gamma"])
    for head in map(Head, arguments.heads):
        trials = [("torchio", "", 0), ("torchio", "gamma", 0)]
        trials += [(*case, draw) for case in CASES for draw in range(arguments.draws)]
        for style, name, draw in trials:
            if arguments.only and name not in arguments.only:
                continue
            row = trial(head, corrector, style, name, draw, draw < arguments.peers)
            append_row(arguments.table, row)
    rows = pd.read_csv(arguments.table, sep="\t")
    volumes = ["grey_before", "grey", "white_before", "white"]
    rows[volumes] = rows[volumes].abs()
    rows["gain_beside_peer"] = rows.gain.where(rows.peer_gain.notna())
    means = rows.drop(columns="draw").groupby(["style", "artifact"]).mean(numeric_only=True)
    print(means.round(2).to_string())
