"""Spikes: find bright points in k-space, and take their waves out of the image.

`mrmend.mend.stages.base` says where the constants come from.
"""

import numpy as np
import torch
from torch import Tensor

from mrmend.artifacts.spike import add_wave, wave_factors
from mrmend.core.filters import box
from mrmend.mend.stages import herringbone
from mrmend.mend.stages.base import Case, Repair
from mrmend.quality import noise, spikes

_MOST_SPIKES, _MOST_WAVES = 6, 12  # Plain ones; and those in a user's magnitude image.
_LIKELY = 2.5  # The isolation that is enough for a blob, once another is clear.
_NEGLIGIBLE = 0.06  # A share of the strongest wave's amplitude.
_POINT_SHARE = 0.9  # A plain wave has this share of the energy of its 27 nearest coefficients.
_EDGE_PLANES = 4  # At each end of an axis: as far as a later blur reaches.
_LEFT_PLAIN, _LEFT_MAGNITUDE = 0.02, 0.3  # Fitted: see `Repair.left`.
_FAINTEST = {False: 2e-4, True: 2e-3}  # Amplitudes, in a cube and in a native scan.


def repair(volume: Tensor, case: Case) -> Repair | None:
    """Subtract plain waves. Those that the anatomy modulates were taken into a magnitude."""
    if case.native and float(volume.min()) > -1e-3:
        return _repair_magnitude(volume, case)
    waves: list[dict[str, object]] = []
    left = _LEFT_PLAIN
    for _ in range(_MOST_SPIKES):
        peaks = [peak for peak in spikes.peaks(volume) if peak.amplitude > _FAINTEST[case.native]]
        plain = next(filter(None, (_plain_frequency(volume, peak) for peak in peaks)), None)
        if plain is None:
            break
        volume, amplitude = _subtract(volume, plain)
        waves.append({"cycles": plain, "amplitude": amplitude})
    if peaks and float(volume.min()) > -1e-3:
        sigma = noise.measure(volume, case.spacing, lifted=True)[0]
        if solved := herringbone.solve(volume, [peak.frequency for peak in peaks], sigma):
            case.noise = sigma
            volume, left = solved[0], _LEFT_MAGNITUDE
            waves += solved[1]
    return Repair(volume, left, {"waves": waves}) if waves else None


def _repair_magnitude(volume: Tensor, case: Case) -> Repair | None:
    """A user's magnitude image may have several spikes, any phase, and no air."""
    blobs = spikes.stripes(volume, case.spacing)
    if not any(each.clear and each.amplitude > _FAINTEST[True] for each in blobs):
        return None
    found, sigma = _worthwhile(blobs, []), noise.measure(volume, case.spacing, lifted=True)[0]
    repaired, waves, case.noise = herringbone.solve_jointly(volume, case.spacing, found, sigma)
    # A strong spike hides its neighbours in k-space until it is gone.
    more = _worthwhile(spikes.stripes(repaired, case.spacing), found)
    if len(more) > len(found):
        repaired, waves, case.noise = herringbone.solve_jointly(volume, case.spacing, more, sigma)
    return Repair(repaired, _LEFT_MAGNITUDE, {"waves": waves})


def _worthwhile(blobs: list[spikes.Stripes], known: list[spikes.Stripes]) -> list[spikes.Stripes]:
    """The `known` stripes, and then the other spikes that are likely enough and strong enough."""
    likely = known + [each for each in blobs if each.isolation > _LIKELY]
    found = spikes.fundamentals(likely)
    least = max(_FAINTEST[True], _NEGLIGIBLE * found[0].amplitude)
    return [each for each in found if each.amplitude > least][:_MOST_WAVES]


def _plain_frequency(volume: Tensor, peak: spikes.Peak) -> list[float] | None:
    """The peak's frequency, to a fraction of a cycle, if one wave accounts for it."""
    lines = np.stack([peak.nearby[:, 1, 1], peak.nearby[1, :, 1], peak.nearby[1, 1]])
    before, middle, after = lines.T
    offset = ((before - after) / (2 * middle - before - after)).real.clip(-0.5, 0.5)
    energy = np.square(np.abs(peak.nearby)).sum()
    if abs(middle[0]) ** 2 > _POINT_SHARE * energy and np.abs(offset).max() < 0.03:
        return [float(cycles) for cycles in peak.frequency]
    frequency = (peak.frequency + offset).tolist()
    share = abs(_sums(volume, frequency).sum() / volume.numel()) ** 2 / energy
    return frequency if share > _POINT_SHARE else None


def _sums(volume: Tensor, frequency: list[float]) -> np.ndarray:
    """`[x, y]`: each line's sum of volume · exp(-2πi f·r)."""
    plane, line = wave_factors(volume.shape, frequency)
    parts = (volume @ volume.new_tensor(np.column_stack([line.real, -line.imag]))).numpy()
    return (parts[..., 0] + 1j * parts[..., 1]) * plane.conj()


def _amplitude(volume: Tensor, weights: Tensor, frequency: list[float]) -> complex:
    """The weighted least-squares amplitude of a wave."""
    moment = _sums(volume * weights, frequency).sum()
    double, total = _sums(weights, [2 * f for f in frequency]).sum(), float(weights.sum())
    gram = [[total + double.real, double.imag], [double.imag, total - double.real]]
    return complex(*np.linalg.lstsq(gram, [2 * moment.real, 2 * moment.imag], rcond=1e-4)[0])


def _subtract(volume: Tensor, frequency: list[float]) -> tuple[Tensor, float]:
    """Fit the wave mostly in the air, where the head's own coefficient does not count."""
    amplitude = _amplitude(volume, torch.ones_like(volume), frequency)
    volume = add_wave(volume, frequency, -amplitude)
    weights = box(volume.square()).add_(1e-6).reciprocal_()
    volume = add_wave(volume, frequency, -_amplitude(volume, weights, frequency))
    # A later blur weakens the wave less in the outermost planes, where it is mirrored.
    for axis in range(3):
        across = [*(f for index, f in enumerate(frequency) if index != axis), 0.0]
        for index in range(-_EDGE_PLANES, _EDGE_PLANES):
            plane = volume.select(axis, index)[..., None]
            spectrum = torch.fft.fft2(plane[..., 0], norm="forward").abs()
            i, j = (round(f) + spikes.RING for f in across[:2])
            around = spectrum[i % plane.shape[0]][:, j % plane.shape[1]].median()
            rest = _amplitude(plane, box(plane.square()).add_(1e-6).reciprocal_(), across)
            if abs(rest) > max(spikes.ISOLATION * float(around), 1e-5) and np.abs(across).max() > 4:
                plane.copy_(add_wave(plane.contiguous(), across, -rest))
    return volume, abs(amplitude)
