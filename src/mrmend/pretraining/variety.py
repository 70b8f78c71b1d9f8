"""Make a few heads look like many people's, on many scanners. The ranges were set by hand."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from mrmend.core.filters import box, pool, spread
from mrmend.mend.training.augmentation import contrast
from mrmend.pretraining.heads import Head

_WARP_KNOTS, _WARP_MM = 12, 1.8  # Of the random warp, across about 220 mm.
_T2 = 0.15  # The usual chance of a T2's contrast.


def places(
    head: Head,
    random: np.random.Generator,
    shape: Sequence[int],
    voxel_mm: float,
    centre: Sequence[float] = (0, 0, 0),
    freedom: float = 1.0,
) -> Tensor:
    """Where `grid_sample` finds another anatomy: mirrored, turned, stretched and warped.

    `centre` is where the new volume's middle lies, in mm from that of the brain.
    """
    turn = Rotation.from_rotvec(random.normal(0, [8, 3, 3]) * freedom, degrees=True).as_matrix()
    stretch = np.exp(freedom * (random.normal(0.02, 0.045) + random.normal(0, 0.035, 3)))
    stretch[0] *= random.choice([-1, 1])
    counts = [max(2, round(_WARP_KNOTS * n * voxel_mm / 220)) for n in shape]
    lines = [
        np.linspace(-0.5, 0.5, k) * (n - 1) * voxel_mm for k, n in zip(counts, shape, strict=True)
    ]
    points = np.stack(np.meshgrid(*lines, indexing="ij"), -1) + centre
    points = points @ (turn * stretch).T + random.normal(head.centre, _WARP_MM, points.shape)
    unit = head.volume.new_tensor(2 * points / head.spacing / head.volume.shape).flip(-1)
    fine = functional.interpolate(
        unit.movedim(-1, 0)[None], tuple(shape), mode="trilinear", align_corners=True
    )
    return fine.movedim(1, -1)


def sampled(volumes: Tensor, grid: Tensor) -> Tensor:
    """`[channels, x, y, z]`, at `places`."""
    return functional.grid_sample(volumes[None].float(), grid, align_corners=False)[0]


def field(like: Tensor, knots: Sequence[int] | int) -> Tensor:
    """A smooth random field, with a spread of about 1 at its knots."""
    counts = [knots] * 3 if isinstance(knots, int) else knots
    return spread(torch.randn(*counts, device=like.device), like.shape)


def blobs(like: Tensor, grain: float) -> Tensor:
    """A random field of spread 1, whose features are about `grain` voxels across."""
    counts = [max(3, round(1.6 * side / grain)) for side in like.shape]
    values = box(torch.randn(*counts, device=like.device))
    return spread(values / values.std(), like.shape)


def looks(
    volume: Tensor, brain: Tensor, random: np.random.Generator, voxel_mm: float, t2: float = _T2
) -> Tensor:
    """Another contrast, scalp and shading; and lesions, a stroke, or a contrast agent.

    `t2` is the chance of a T2's contrast. If it is 0, the tissues keep their order of brightness.
    """
    soft = box(brain)
    if (kind := random.random()) < t2:  # As a T2, with bright fluid.
        even = volume / spread(box(pool(volume.clamp(0.6, 1.2), [8] * 3)), volume.shape) * 0.8
        fluid = (1.15 - even).clamp_(0, 1).pow_(random.uniform(1.3, 2.5))
        volume = torch.lerp(volume, random.uniform(0.3, 0.6) + random.uniform(1.2, 2) * fluid, soft)
    elif kind < 0.8:
        volume = contrast(0.7 * volume, random, inverted=0.1 if t2 else 0) / 0.7
    outside = 1 - spread(box(pool(brain, [2] * 3), 2), brain.shape).mul_(2).clamp_(max=1)
    volume = volume * (1 + outside * (random.lognormal(0, 0.35) - 1))
    if random.random() < 0.6:
        grain, rarity = random.uniform(4, 10) / voxel_mm, random.uniform(1.7, 2.6)
        inside = (blobs(volume, grain) - rarity).mul_(random.uniform(2, 8)).clamp_(0, 1)
        volume = volume * (1 + inside * soft * field(volume, 16).mul_(1.2).tanh_() * 0.9)
    if random.random() < 0.2:
        ragged = blobs(volume, 50 / voxel_mm) + 0.2 * blobs(volume, 6 / voxel_mm)
        inside = (ragged - 1.2).mul_(random.uniform(3, 20)).clamp_(0, 1) * soft
        volume = torch.lerp(
            volume, 0.15 * volume + float(random.choice([0.1, 0.3, 0.6, 1.4])), inside
        )
    if voxel_mm < 2.5 and random.random() < 0.25:
        first, second = (blobs(volume, 18 / voxel_mm) for _ in range(2))
        vessels = (
            torch.hypot(first, second).div_(random.uniform(0.08, 0.16)).square_().neg_().exp_()
        )
        vessels = vessels * (1.1 - volume).clamp_(0.1, 1) * soft
        dura = (soft * (1 - soft)).mul_(4).square_() * (field(volume, 12) + 0.3).clamp_(0, 1)
        volume = volume + vessels * random.uniform(0.5, 3) + dura * random.random()
    return volume * field(volume, 4).mul_(random.uniform(0, 0.2)).exp_()


def varied(
    head: Head,
    random: np.random.Generator,
    shape: Sequence[int],
    voxel_mm: float = 1.0,
    centre: Sequence[float] = (0, 0, 0),
    t2: float = _T2,
) -> tuple[Tensor, Tensor]:
    """A new head with bright brain tissue at 1, and its brain mask, which may be soft."""
    grid = places(head, random, shape, voxel_mm, centre)
    volume, brain = sampled(head.dense[None], grid)[0].abs_(), sampled(head.brain[None], grid)[0]
    volume = looks(volume, brain, random, voxel_mm, t2)
    if random.random() < 0.12:  # As a scanner's filter sharpens it.
        volume = torch.lerp(volume, box(volume), -random.uniform(0.2, 0.8)).abs_()
    return volume / brightness(volume, brain), brain


def brightness(volume: Tensor, brain: Tensor) -> Tensor:
    """Bright brain tissue, or a tenth of the brightest voxel if that is more."""
    some = volume[::4, ::4, ::4]
    level = torch.where(brain[::4, ::4, ::4] > 0.5, some, torch.nan).nanquantile(0.9)
    return torch.maximum(level.nan_to_num(1.0), 0.1 * some.max() + 1e-3)
