"""Ghosts: find the comb of weakened planes in k-space, and restore their strength.

A magnitude's ghosts are no comb, since each is modulated by the image's phase. In a user's scan
they are then subtracted one by one, as shifted copies whose amplitude varies smoothly.

`mrmend.mend.stages.base` says where the constants come from.
"""

import math

import numpy as np
import torch
from torch import Tensor

from mrmend.core.filters import box, pool, spread
from mrmend.core.geometry import Spacing, apply_along, filter_matrix
from mrmend.mend.stages import noisy_comb
from mrmend.mend.stages.base import Case, Repair
from mrmend.quality import ghosts

_LEFT_REAL, _LEFT_NOISY, _LEFT_MAGNITUDE = 0.1, 0.3, 0.7  # The second by hand; others fitted.
_COMB_LEAVES, _COPIES_LEAVE = 0.25, 0.8  # The most of the measured ghosts that a repair may leave.
_BLOCK = 6  # In the pooled image: amplitudes are fitted in a smooth window of about three of these.
_RIDGE = 0.3  # The share of the mean evidence at which an amplitude is halved.
_SHARE = 0.8  # Of each copy, this much is subtracted: too much does more harm than too little.
_WHOLE_HEAD_MM3 = 2.3e6  # A smaller image, such as a stripped brain, lacks most of what was copied.
_BROADEST_MM = 60.0  # The period of the broadest part of a copy that is subtracted.


def repair(volume: Tensor, case: Case) -> Repair | None:
    """Finds the comb's `axis`, its period `num_ghosts`, and its depth `intensity`.

    Ghosts that are no comb have their `axis`, their joint `amplitude`, and their `shifts_mm`.
    """
    if not case.native or float(volume.min()) < -1e-3:
        return _without_comb(volume, case)
    before, shifts = ghosts.find_echoes(volume, case.spacing)
    if before < ghosts.DOUBTFUL:
        return None
    # A comb of two also fits parallel imaging's ghost, which does not spare the central plane.
    if (combed := _without_comb(volume, case)) and combed.details["num_ghosts"] > 2:
        restored = combed.volume.clamp_(min=0).mul_(volume != 0)
        if ghosts.find_echoes(restored, case.spacing)[0] < _COMB_LEAVES * before:
            return combed
    if int(volume.count_nonzero()) * math.prod(case.spacing) < _WHOLE_HEAD_MM3:
        return None
    axis = int(np.abs(shifts[0]).argmax())
    restored = _without_copies(volume, case.spacing, shifts, axis)
    if ghosts.find_echoes(restored, case.spacing)[0] > _COPIES_LEAVE * before:
        return None
    details = {"axis": axis, "amplitude": before, "shifts_mm": shifts.round(1).tolist()}
    return Repair(restored, _LEFT_MAGNITUDE, details)


def _without_comb(volume: Tensor, case: Case) -> Repair | None:
    comb = ghosts.find_comb(volume)
    if comb is None:
        return None
    if not case.native and (sigma := noisy_comb.later_noise(volume, comb, case)):
        restored, comb = noisy_comb.solve(volume, comb, sigma, case)
        return Repair(restored, _LEFT_NOISY, comb._asdict())
    factors = ghosts.comb_factors(volume.shape[comb.axis], comb.num_ghosts, comb.intensity)
    restored = apply_along(filter_matrix(1 / factors), volume, comb.axis)
    # Ghosts that were taken into a magnitude are no longer linear in the head.
    left = _LEFT_REAL if float(volume.min()) < -1e-3 else _LEFT_MAGNITUDE
    return Repair(restored, left, comb._asdict())


def _without_copies(volume: Tensor, spacing: Spacing, shifts: np.ndarray, axis: int) -> Tensor:
    """The amplitudes are fitted to fine detail, which says nothing of a copy's broadest part."""
    steps = ghosts.echo_steps(volume, spacing)
    parts = ghosts.Detail.of(pool(volume, steps))
    weights, sides = parts.weights, np.minimum(_BLOCK, parts.detail.shape).tolist()
    rates = np.fft.fftshift(np.fft.fftfreq(volume.shape[axis], spacing[axis]))
    source = apply_along(filter_matrix(-np.expm1(-np.square(rates * _BROADEST_MM))), volume, axis)
    result, detail = volume.clone(), parts.detail.clone()
    for shift in shifts:
        lag = shift / np.multiply(steps, spacing)
        edges, copy = _shifted(parts.edges, lag).mul_(weights), _shifted(parts.detail, lag)
        moment, evidence = (box(pool(edges * each, sides), 2) for each in (detail, copy))
        amplitude = moment / (evidence.clamp(min=0) + _RIDGE * evidence.mean().abs() + 1e-12)
        detail.addcmul_(copy, spread(amplitude, copy.shape), value=-1)
        result.addcmul_(
            _shifted(source, shift / spacing), spread(amplitude, volume.shape), value=-_SHARE
        )
    return result.clamp_(min=0).mul_(volume != 0)


def _shifted(volume: Tensor, voxels: np.ndarray) -> Tensor:
    """Circularly, with linear interpolation."""
    whole = np.floor(voxels + 0.1).astype(int)
    volume = volume.roll(whole.tolist(), (0, 1, 2))
    for axis, part in enumerate((voxels - whole).tolist()):
        if part > 0.1:
            volume = torch.lerp(volume, volume.roll(1, axis), part)
    return volume
