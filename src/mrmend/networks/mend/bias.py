"""The bias field: a network reads the shading of each region, and a cubic polynomial is fitted."""

import numpy as np
import torch
from einops import rearrange
from torch import Tensor, nn

from mrmend.artifacts.bias import exponents, polynomial
from mrmend.core.head import intensity_scale
from mrmend.networks.mend import noise
from mrmend.networks.mend.backbone import Backbone
from mrmend.networks.mend.filters import box, pool
from mrmend.networks.mend.overview import SIDE, Overview
from mrmend.networks.mend.stage import Case, Repair

ORDER, _CELL = 3, 4
_CELLS = SIDE // _CELL
_PASSES = 3
_LEAST_TRUST = 0.003
_WEAKEST = {False: 0.06, True: 0.1}  # The RMS log field of a cube, and of a native scan.
_LOSSY = ("noise", "motion", "anisotropy")
_LOSSY_TOP = 0.93  # Those repairs round off the brightest voxels.


class FieldReader(nn.Module):
    """From cubes `[batch, 64, 64, 64]` of any scale to the 20 coefficients of their log fields.

    Each cell of 4³ voxels gets an estimate and a weight. G2L attention lets it be compared with
    the same tissue across the head. `error` is the running RMS error of training.
    """

    basis: Tensor
    error: Tensor

    def __init__(self, width: int, attention: int) -> None:
        super().__init__()
        self.stem = nn.Conv3d(2 * _CELL**3, width, 1)
        self.place = nn.Conv3d(len(exponents(ORDER)), width, 1)
        self.body = Backbone((width, 2 * width), attention=attention)
        self.head = nn.Conv3d(width, 2, 1)
        self.head.weight.data.mul_(0.1)
        centres = np.linspace(-1, 1, SIDE).reshape(_CELLS, _CELL).mean(axis=1)
        grid = np.stack(np.meshgrid(centres, centres, centres, indexing="ij"), axis=-1)
        basis = torch.from_numpy((grid[..., None, :] ** exponents(ORDER)).prod(axis=-1)).float()
        self.register_buffer("basis", basis.flatten(0, 2), persistent=False)
        self.register_buffer("error", torch.tensor(0.3))

    def forward(self, cubes: Tensor) -> Tensor:
        cubes = cubes.clamp(min=0)
        mass = cubes.sqrt()
        level = (cubes * mass).sum((1, 2, 3), True) / (mass.sum((1, 2, 3), True) + 1e-9)
        cubes = cubes / (level + 1e-9)
        cells = rearrange(
            cubes, "b (x i) (y j) (z k) -> b (i j k) x y z", i=_CELL, j=_CELL, k=_CELL
        )
        bright = cells.square().sum(1, True) / (cells.sum(1, True) + 1e-3) + 0.02
        inputs = torch.cat([2 * cells / bright - 1, (cells + 0.1).log().mul_(0.5)], 1)
        places = self.basis.T.reshape(1, -1, *[_CELLS] * 3)
        features = self.body(self.stem(inputs) + self.place(places)).float()
        # Without this norm and the least trust, all weights can fall to 0 and never recover.
        outputs = self.head(features * (features.square().mean(1, True) + 1e-6).rsqrt())
        with torch.autocast(cubes.device.type, enabled=False):
            offset, trust = outputs.float().flatten(2).unbind(1)
            filled = (cells > 0.1).float().mean(1).flatten(1)
            weighted = self.basis.T * (filled * ((3 * trust - 1).sigmoid() + _LEAST_TRUST))[:, None]
            prior = torch.diag(self.basis.new_tensor([1e-4] + [0.03] * (self.basis.shape[1] - 1)))
            estimates = bright.log().flatten(1) + offset
            moments = (weighted * estimates[:, None]).sum(2)
            return torch.linalg.solve(weighted @ self.basis + prior, moments)

    def spread(self, coefficients: Tensor, cubes: Tensor) -> Tensor:
        """The variance of each log field, weighted by the energy of its cube."""
        weights = pool(cubes.square(), [_CELL] * 3).flatten(1) + 1e-12
        weights, fields = (
            weights / weights.sum(1, True),
            (coefficients[:, None] * self.basis).sum(2),
        )
        return (weights * (fields - (weights * fields).sum(1, True)).square()).sum(1)


def repair(volume: Tensor, case: Case, reader: FieldReader) -> Repair | None:
    overview = Overview(volume, case.spacing)
    cube = overview.cube().clamp_(min=0)
    if case.native and "noise" not in case.found:
        cube = _without_noise_floor(cube, volume, case)
    flat = cube
    coefficients, line = torch.zeros(reader.basis.shape[1]), np.linspace(-1, 1, SIDE)
    for _ in range(_PASSES):
        coefficients[1:] += reader(flat[None].to(reader.basis))[0, 1:].cpu()
        field = polynomial(cube, [line] * 3, coefficients.tolist(), ORDER)
        flat = cube * field.neg().clamp(-3, 3).exp()
    spread = reader.spread(coefficients[None].to(reader.basis), flat[None].to(reader.basis))
    strength = float(spread.sqrt())
    # Weights for native scans train on far harder cases than they usually meet.
    doubt = float(reader.error) * (0.7 if case.native else 2)
    sigma = case.found.get("noise", {}).get("severity", 0.0)
    if not strength > max(_WEAKEST[case.native], doubt) + sigma / 2:
        return None
    head = box(flat) > 0.15 * intensity_scale(flat.numpy())
    if _entropy(flat, head) >= _entropy(cube, head):
        return None
    # Far from the head nothing holds the polynomial, so it is kept near the range it has inside.
    low, high = float(field[head].min()) - 0.3, float(field[head].max()) + 0.3
    full = polynomial(volume, overview.coordinates(volume.shape), coefficients.tolist(), ORDER)
    restored = full.clamp_(low, high).neg_().exp_().mul_(volume)
    if case.native:
        restored *= cube[head].median() / flat[head].median()
    else:
        top = _LOSSY_TOP if any(name in case.found for name in _LOSSY) else 1.0
        restored *= top / intensity_scale(restored.numpy())
    return Repair(restored, 0.2, {"log_field_rms": strength})


def _without_noise_floor(cube: Tensor, volume: Tensor, case: Case) -> Tensor:
    """A magnitude's noise lifts air and dark tissue, which would be read as shading.

    The mean of a Rician is about √(x² + 1.2 σ²) in dark tissue. In air it is 1.25 σ, and the root
    would magnify what little it varies, so all from 2 σ down to that fades out.
    """
    sigma, rician = noise.measure(volume, case.spacing)
    if not (rician and sigma):
        return cube
    tissue = ((cube / sigma - 1.25) / 0.75).clamp_(0, 1)
    return (cube.square() - 1.2 * sigma**2).clamp_(min=0).sqrt_().mul_(tissue)


def _entropy(cube: Tensor, head: Tensor) -> float:
    """Of the log intensities. Taking out a real field makes each tissue's peak sharper."""
    values = cube[head & (cube > 0)].log()
    counts = torch.histc(values - values.median(), 100, -2.5, 2.5)
    return float(torch.special.entr(counts / counts.sum()).sum())
