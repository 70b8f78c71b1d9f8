"""Simulated nods beside real ones: python -m benchmarks.simulator MRART_DOWNLOAD PICTURE

Each still scan is acquired again under MR-ART's protocol, with as many nods as its person was asked
for, along the direction in which the real error rings. Nothing else is fitted: the draws are the
simulator's own. A real error also holds the noise of two scans, so a draw gets as much.
"""

import sys
from dataclasses import asdict
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas
import torch

from benchmarks import real
from mrmend.artifacts import replay
from mrmend.artifacts.scanner.process import draw
from mrmend.artifacts.scanner.scene import Protocol
from mrmend.brainmask.strip import strip
from mrmend.core.filters import bounds, box
from mrmend.core.shears import Shear
from mrmend.evaluation.pairs import register
from mrmend.quality.motion import ray_of
from mrmend.scans.io import read_scan

DRAWS, PLANES = 3, 256
RATES = np.fft.rfftfreq(PLANES)


def spectrum(error: torch.Tensor, steps: np.ndarray, voxels: int) -> np.ndarray:
    """The RMS error that each plane of k-space would give if all were like it."""
    planes = torch.fft.rfft(Shear(error.shape, 1, steps.tolist()).apply(error), PLANES, dim=1)
    return (planes.abs().square().sum((0, 2)) / voxels).sqrt().numpy()


def facts(amplitudes: np.ndarray) -> dict[str, float]:
    power = np.square(amplitudes[RATES > 0.01])
    return {
        "RMS": np.sqrt(power.mean()),
        "median cycles/mm": RATES[RATES > 0.01][np.searchsorted(power.cumsum(), power.sum() / 2)],
        "share in the worst tenth of planes": np.sort(power)[-len(power) // 10 :].sum()
        / power.sum(),
    }


def main(download: str, picture: str) -> None:
    paths = [path for path, _ in real.rated_scans(Path(download)) if path != real.still_twin(path)][
        :4
    ]
    figure, grid = plt.subplots(
        len(paths),
        3,
        figsize=(11, 2.7 * len(paths)),
        width_ratios=[1, 1, 2.6],
        layout="constrained",
        squeeze=False,
    )
    table = []
    for number, (path, axes) in enumerate(zip(paths, grid, strict=True)):
        moved, still = (read_scan(each).to_ras() for each in (path, real.still_twin(path)))
        twin = register(still, moved, strip(moved).voxels)
        brain, scale = torch.from_numpy(twin.brain), np.percentile(twin.still[twin.brain], 90)
        near, still = bounds(brain), torch.from_numpy(twin.still / scale).float().clamp(min=0)
        errors = [torch.from_numpy(twin.error(moved.voxels))[near]]
        steps, voxels = ray_of(errors[0], 1), int(brain.sum())
        noise = float((errors[0] - box(errors[0]))[brain[near]].abs().median()) * 1.48
        for seed in range(DRAWS):
            random = np.random.default_rng([number, seed])
            protocol = asdict(Protocol(direction=tuple(steps / np.linalg.norm(steps)), seed=seed))
            nods = {"nods": 10 if "motion2" in path.name else 5, "restlessness": 0.5}
            records = [
                draw("motion", random, protocol) | nods,
                draw("noise", random, protocol) | {"std": noise},
            ]
            errors.append(
                torch.from_numpy(twin.error(replay(still, moved.spacing, records).numpy() * scale))[
                    near
                ]
            )
        spectra = [spectrum(error, steps, voxels) for error in errors]
        table += [{"kind": "simulated" if n else "real"} | facts(s) for n, s in enumerate(spectra)]
        alike = 1 + np.argmin([float((e.std() / errors[0].std()).log().abs()) for e in errors[1:]])
        for axis, index, title in zip(
            axes, (0, alike), ("Real error", "Simulated error"), strict=False
        ):
            error = errors[index].numpy()
            axis.imshow(
                np.rot90(error[:, :, 2 * error.shape[2] // 3]), cmap="gray", vmin=-0.1, vmax=0.1
            )
            axis.set(title=title * (not number), xticks=[], yticks=[])
        for index, amplitudes in reversed(list(enumerate(spectra))):
            style = (
                {"color": "C0", "alpha": 1 if index == alike else 0.3, "lw": 1}
                if index
                else {"color": "black"}
            )
            axes[2].semilogy(
                RATES[2:],
                100 * amplitudes[2:],
                label={0: "real", alike: "simulated"}.get(index),
                **style,
            )
        axes[0].set_ylabel(path.name.removesuffix("_T1w.nii.gz").replace("_acq-", "\n"))
        axes[2].set(ylabel="Error, %", xlim=(0, 0.5), ylim=(0.5, 30))
    grid[0, 2].legend()
    grid[-1, 2].set_xlabel("Plane of k-space, cycles/mm")
    figure.savefig(picture, dpi=90)
    print(pandas.DataFrame(table).groupby("kind").agg(["min", "median", "max"]).round(3).T)


if __name__ == "__main__":
    main(*sys.argv[1:])
