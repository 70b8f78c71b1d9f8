"""`mrmend check` on still heads and simulated faults: python -m benchmarks.check HEAD ...

Give it heads that the weights never saw. The faults are strong enough to be seen.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import torch
from scipy import stats

from benchmarks import real
from mrmend.artifacts import replay
from mrmend.artifacts.scanner.process import draw
from mrmend.artifacts.scanner.scene import draw_protocol
from mrmend.core.filters import bounds, pool, steps_of
from mrmend.core.hashing import derive_seed
from mrmend.correction import check_scan
from mrmend.evaluation.pairs import Twin
from mrmend.quality.reasons import REASONS

# Strengths, as shares of bright brain tissue where they are amplitudes.
FAULTS = {
    "noise": {"std": [0.07, 0.2]},
    "bias": {"strength": [0.4, 0.6]},
    "spike": {"amplitude": [0.04, 0.3]},
    "ghosting": {"intensity": [0.3, 0.8], "num_ghosts": [2, 6]},
    "zipper": {"std": [0.12, 0.4]},
    "wrap": {"millimetres": [25, 55]},
    "anisotropy": {"downsampling": [2.5, 5]},
    "blur": {"std": [1.0, 2.0]},
}
FORMS = ("interpolation", "partial_fourier", "defacing", "stripping", "resampling", "zeroed_air")
ACCUSATIONS = {"motion", "spike", "ghosting", "zipper", "wrap"}
VISIBLE_MOTION, VISIBLE_SHADING = 0.02, 0.2  # A true RMS error; the RMS of the added log field.


def rows(path: Path, draws: int):
    head = real.head_at(path)
    brain, fine = torch.from_numpy(head.brain), max(head.spacing) < 1.5

    def spoiled(names, number):
        random = np.random.default_rng(derive_seed(path.name, names, number))
        protocol = draw_protocol(random)
        strengths = FAULTS | {"motion": {"degrees": [0.5, 8], "restlessness": [0.7, 6]}}
        records = [draw(name, random, protocol, **strengths.get(name, {})) for name in names]
        return replay(head.volume, head.spacing, records, brain), records[0]

    def row(kind, case, scan, **more):
        found = check_scan(scan)
        kept = {key: found[key] for key in ("verdict", *REASONS)} | {"head": head.name}
        return {
            "kind": kind,
            "case": case,
            "reasons": "+".join(found["reasons"]),
        } | kept | more, found

    yield row("still", "as it is", head.scan(head.volume))[0]
    for form in FORMS if fine else ("stripping",):
        yield row("still", form, head.scan(spoiled([form], 0)[0]))[0]
    if fine:
        steps = steps_of(head.spacing, 2.0)
        coarse = replace(
            head.scan(pool(head.volume, steps)), affine=head.affine @ np.diag([*steps, 1])
        )
        yield row("still", "2 mm", coarse)[0]
    for number in range(draws):
        for name in FAULTS if fine else sorted(set(FAULTS) - {"blur"}):
            volume, record = spoiled([name], number)
            shading = (
                (volume / head.volume)[brain].log().nan_to_num(0).std() if name == "bias" else 1
            )
            yield row(
                "fault" if shading > VISIBLE_SHADING else "faint",
                name,
                head.scan(volume),
                std=record.get("std") if name == "noise" else None,
            )[0]
        cut = head.volume[
            :, :, : bounds(brain)[2].stop - round((12 + 5 * number) / head.spacing[2])
        ]
        yield row("fault", "coverage", head.scan(cut))[0]
    twin = Twin.of(head.volume.cpu().numpy(), head.brain, head.spacing)
    for number in range(3 * draws):
        volume, record = spoiled(["motion"], number)
        scale = np.percentile(twin.still[twin.brain], 99.9)
        error = scale * float(twin.error(volume.cpu().numpy())[twin.brain].std())
        kind = "fault" if error > VISIBLE_MOTION else "faint"
        result, found = row(kind, "motion", head.scan(volume), error=error)
        if way := found["details"].get("motion", {}).get("direction"):
            cosine = abs(np.dot(way, record["protocol"]["direction"]))
            result["degrees off"] = np.degrees(np.arccos(min(1, cosine)))
        yield result


def summarise(table) -> None:
    names = table.reasons.fillna("").str.split("+").map(set)
    table = table.assign(
        accused=names.map(ACCUSATIONS.__and__).map(bool) | (table.verdict == "bad"),
        named=[case in found for case, found in zip(table.case, names, strict=True)],
        called_motion=names.map({"motion"}.__le__),
    )
    still, faults, moved = (
        table[table.kind == "still"],
        table[table.kind == "fault"],
        table[table.case == "motion"],
    )
    print(f"{table['head'].nunique()} heads. Stills accused: {still.accused.sum()} of {len(still)}")
    print(still[still.accused][["head", "case", "verdict", "reasons"]].to_string(index=False))
    print(f"Faults named: {faults.named.sum()} of {len(faults)}")
    print(faults.groupby("case")[["named", "called_motion"]].agg(["sum", "count"]))
    print(f"{len(moved)} moves: Spearman {stats.spearmanr(moved.motion, moved.error)[0]:.3f}")
    print(
        "Score over true error:",
        (moved.motion / moved.error).quantile([0.1, 0.5, 0.9]).round(2).tolist(),
    )
    print("Degrees off:", moved["degrees off"].quantile([0.5, 0.75, 0.9]).round(2).tolist())
    bands = pandas.cut(moved.error, [0, 0.01, 0.02, 0.03, 0.04, 0.06, 1])
    rated = moved.assign(bad=moved.motion >= REASONS["motion"].bad).groupby(bands)
    print(rated[["called_motion", "bad"]].agg(["sum", "count"]))
    noisy = table[table.case == "noise"]
    print(
        "Noise over the added σ:",
        (noisy.noise / noisy["std"]).quantile([0.1, 0.5, 0.9]).round(2).tolist(),
    )


def main() -> None:
    options = real.parser(__doc__)
    options.add_argument("heads", type=Path, nargs="+")
    options.add_argument(
        "--draws", type=int, default=2, help="of each fault; three times as many of motion"
    )
    given = options.parse_args()
    summarise(real.table(rows, [(path, given.draws) for path in given.heads], given))


if __name__ == "__main__":
    main()
