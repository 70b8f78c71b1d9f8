"""`mrmend correct` on simulated faults, and on still heads: python -m benchmarks.correct HEAD ...

Give it heads that the weights never saw. Each gets eight 6 mm lesions, then each fault in turn, and
is repaired with the default settings. PSNR is in the brain, with any shading that was removed put
back. `dark` and `bright` are the share of the spoiled scan's lesion contrast that the result has.
`cavity` is the same for the head's large dark regions: its ventricles, and any stroke.
"""

from pathlib import Path

import numpy as np
import torch
from scipy import ndimage

from benchmarks import real
from mrmend.artifacts import replay
from mrmend.artifacts.scanner.process import draw
from mrmend.artifacts.scanner.scene import draw_protocol
from mrmend.core.filters import pool, steps_of
from mrmend.core.hashing import derive_seed
from mrmend.correction import Corrector
from mrmend.correction.methods import repairs_of
from mrmend.evaluation.pairs import Twin
from mrmend.scans.volume import Volume

# For each case, its artifacts, each with its strengths and then with the parameters that it fixes.
NOISE = {"std": [0.06, 0.15]}
CASES = {
    "nods": {"motion": ({"degrees": [2.0, 8.0]}, {"nods": 7, "restlessness": 0.7})},
    "restless motion": {"motion": ({}, {"nods": 0, "restlessness": 4.5})},
    "uneven noise": {"noise": (NOISE, {"unevenness": 1.0})},
    "interpolated noise": {
        "noise": ({"std": [0.13, 0.3]}, {}),
        "interpolation": ({}, {"shares": [1, 0.5, 0.5]}),
    },
    "several spikes": {"spike": ({"count": [2, 5], "amplitude": [0.05, 0.3]}, {})},
    "zipper": {"zipper": ({"std": [0.15, 0.4]}, {"position": 0.7})},
    "ghosting": {"ghosting": ({"intensity": [0.3, 0.6]}, {})},
}


def lesions_in(volume: torch.Tensor, brain: np.ndarray, spacing) -> tuple[torch.Tensor, list]:
    """Factors for lesions in the most even deep tissue, dark and bright in turn; their places."""
    steps = np.array(steps_of(spacing, 4))
    small, inside = (
        pool(a.float(), steps).numpy() for a in (volume.cpu(), torch.from_numpy(brain))
    )
    rough = ndimage.maximum_filter(small, 3) / (ndimage.minimum_filter(small, 3) + 1e-3)
    rough[~ndimage.binary_erosion(inside > 0.99, iterations=3) | (small < 0.5)] = np.inf
    factors, lesions = np.ones(volume.shape, np.float32), []
    reach = np.ceil(7 / np.array(spacing)).astype(int)
    distance = np.linalg.norm((np.indices(2 * reach + 1).T - reach) * spacing, axis=-1).T
    for factor in (0.5, 1.5) * 4:
        place = np.array(np.unravel_index(rough.argmin(), rough.shape))
        rough[tuple(slice(max(0, p - 5), p + 6) for p in place)] = np.inf
        centre = place * steps + steps // 2
        near = tuple(slice(c - r, c + r + 1) for c, r in zip(centre, reach, strict=True))
        factors[near][distance <= 3] = factor
        lesions.append((near, distance <= 2.2, (distance > 4.5) & (distance < 7)))
    return volume.new_tensor(factors), lesions


def contrasts(voxels: np.ndarray, lesions: list) -> np.ndarray:
    """Each lesion's, as a share of its surroundings."""
    return np.array(
        [voxels[n][core].mean() / voxels[n][rim].mean() - 1 for n, core, rim in lesions]
    )


def rows(path: Path, voxel_mm: float, draws: range, cases: list[str]):
    head, corrector = real.head_at(path), Corrector()
    steps = steps_of(head.spacing, voxel_mm)
    affine, spacing = head.affine @ np.diag([*steps, 1]), tuple(np.multiply(head.spacing, steps))
    well = pool(head.volume, steps).contiguous()
    brain = pool(torch.from_numpy(head.brain).float(), steps).numpy() > 0.5
    factors, lesions = lesions_in(well, brain, spacing)
    ill = well * factors
    cavity, white = (
        ndimage.binary_erosion(brain & tissue.cpu().numpy(), iterations=round(2 / voxel_mm))
        for tissue in (well < 0.45, well > 0.85)
    )

    def trial(case, records, source):
        clean = replay(source, spacing, [r for r in records if r["name"] == "interpolation"])
        spoiled, clean = replay(source, spacing, records).cpu().numpy(), clean.cpu().numpy()
        repaired = corrector.repair(Volume(spoiled, affine), None)
        field = 1 if repaired.field is None else repaired.field.numpy()
        result, report = Volume(repaired.result.voxels * field, affine), repaired.report
        twin = Twin.of(clean, brain, spacing)
        before, after = twin.psnr(spoiled), twin.psnr(result.voxels)
        true, had, kept = (contrasts(v, lesions) for v in (clean, spoiled, result.voxels))
        row = {"head": head.name, "mm": voxel_mm, "case": case, "psnr": min(after, 60)}
        row |= {
            "gain": after - before if records else np.nan,
            "repairs": "+".join(repairs_of(report)),
        }
        depths = [1 - v[cavity].mean() / v[white].mean() for v in (spoiled, result.voxels)]
        row["cavity"] = depths[1] / depths[0]
        if source is well:
            return row | {
                "invented": np.abs(kept - true).max(),
                "invented before": np.abs(had - true).max(),
            }
        return row | {
            kind: kept[k::2].sum() / had[k::2].sum() for k, kind in enumerate(("dark", "bright"))
        }

    yield trial("still", [], ill)
    for case, number in ((case, number) for case in cases for number in draws):
        random = np.random.default_rng(derive_seed(path.name, case, number))
        protocol = draw_protocol(random)
        records = [
            draw(name, random, protocol, **strengths) | fixed
            for name, (strengths, fixed) in CASES[case].items()
        ]
        yield trial(case, records, ill if number % 3 < 2 else well)


def main() -> None:
    options = real.parser(__doc__)
    options.add_argument("heads", type=Path, nargs="+")
    options.add_argument("--draws", type=int, default=3, help="every third has no lesions")
    options.add_argument("--first", type=int, default=0, help="leave out the draws before this")
    options.add_argument("--mm", type=float, nargs="+", default=[1, 2], help="voxel sizes")
    options.add_argument("--cases", nargs="+", default=list(CASES), choices=list(CASES))
    given = options.parse_args()
    cases = [
        (path, mm, range(given.first, given.draws), given.cases)
        for path in given.heads
        for mm in given.mm
    ]
    groups = real.table(rows, cases, given).groupby(["mm", "case"])
    spans = {name: ["min", "max"] for name in ("dark", "bright", "cavity")}
    spans |= {name: "max" for name in ("invented", "invented before") if name in groups.obj}
    print(
        groups.agg({"gain": ["count", "mean", "min"], "psnr": "min"} | spans).round(2).to_string()
    )


if __name__ == "__main__":
    main()
