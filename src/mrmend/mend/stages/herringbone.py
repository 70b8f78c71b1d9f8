"""A spike that was taken into a magnitude image: y = |x + w|, for a wave w of unknown phase.

Squared, y² = x² + |w|² + 2x Re(w). The last term puts a copy of the head's spectrum at the spike's
frequency, which gives the phase of w at every voxel. Each voxel's x is then a root of a quadratic.

`mrmend.mend.stages.base` says where the constants come from.
"""

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from mrmend.core.files import Record
from mrmend.core.filters import box, pool

_WIDEST_CYCLES, _NEAREST_CYCLES = 7.0, 6.0  # The window's σ; the least distance from k = 0.
_LIKENESS = 0.9  # The least correlation between the stripes' depth and the head.
_SMOOTHER = 0.998  # A solution must have under this share of the input's roughness.
_MOST_WAVES = 3  # Solved at once.
_QUIET = 0.01  # The σ below which the air is taken to be free of noise.


def solve(
    volume: Tensor, frequencies: list[np.ndarray], sigma: float
) -> tuple[Tensor, list[Record]] | None:
    """The volume without the waves near these frequencies, and a record of each that was real.

    `sigma` is the noise in the image.
    """
    squared = torch.fft.fftn(volume.square(), norm="forward")
    carriers, amplitudes = [], []
    kept: list[np.ndarray] = []
    for frequency in frequencies:
        if len(kept) == _MOST_WAVES or _combines(frequency, kept, volume.shape):
            continue
        if found := _carrier(volume, squared, frequency):
            carriers.append(found[0])
            amplitudes.append(found[1])
            kept.append(frequency)
    if not kept:
        return None
    del squared
    wave = sum((a * c for a, c in zip(amplitudes, carriers, strict=True)), torch.tensor(0j))
    del carriers
    middle = len(volume) // 2
    slab = slice(max(0, middle - 4), middle + 4)
    # The air tells the amplitude best. But under noise too strong a wave would flatten it, and win.
    smooth = box(volume[slab], 3)
    scored = smooth >= smooth.flatten().quantile(0.75 if sigma > _QUIET else 0.0)
    trials = [(*_best_gain(volume[slab], wave[slab], scored, real), real) for real in (False, True)]
    # A pair of mirrored spikes makes a real wave. The two kinds differ most in the air.
    roughness, gain, real = min(
        trials, key=lambda t: _roughness(_roots(volume[slab], t[1] * wave[slab], t[2], sigma), 1)
    )
    if roughness > _SMOOTHER * _roughness(volume[slab], scored):
        return None
    records = [
        {"cycles": frequency.tolist(), "amplitude": gain * amplitude}
        for frequency, amplitude in zip(kept, amplitudes, strict=True)
    ]
    return _roots(volume, wave.mul_(gain), real, sigma), records


def _combines(frequency: np.ndarray, kept: list[np.ndarray], shape: torch.Size) -> bool:
    """Whether this is a harmonic of stronger waves, or a beat between them."""
    sizes, signed = np.array(shape), [sign * f for f in kept for sign in (1, -1)]
    sums = [a + b for a in signed for b in signed] + [n * a for a in signed for n in (1, 3, 4)]
    return any(np.abs((frequency - s + sizes // 2) % sizes - sizes // 2).max() < 7 for s in sums)


def _carrier(volume: Tensor, squared: Tensor, frequency: np.ndarray) -> tuple[Tensor, float] | None:
    """The wave at unit amplitude, and a first estimate of its amplitude."""
    sizes = np.array(volume.shape)
    mirror = np.linalg.norm((2 * frequency + sizes // 2) % sizes - sizes // 2)
    room = min(float(np.linalg.norm(frequency)), 1.5 * float(mirror))
    if room < _NEAREST_CYCLES:
        return None
    width = min(_WIDEST_CYCLES, room / 4.5)
    offsets = np.arange(-int(3 * width), int(3 * width) + 1)
    window = np.exp(-0.5 * (offsets / width) ** 2)
    near = squared[np.ix_(*((f + offsets) % n for f, n in zip(frequency, sizes, strict=True)))]

    def image(coefficients: Tensor, shift: np.ndarray, step: int = 1) -> Tensor:
        for f, n in zip(shift, sizes, strict=True):
            places = (np.arange(n // step) + 0.5) * step - 0.5
            basis = window[:, None] * np.exp(2j * np.pi * np.outer(f + offsets, places) / n)
            coefficients = torch.tensordot(coefficients, near.new_tensor(basis), ([0], [0]))
        return coefficients

    depth = image(near, np.zeros(3), 4).abs()
    head = pool(volume.square(), [4] * 3)
    head = box((head - head.quantile(0.05)).clamp_(min=0).sqrt_())
    likeness = float((depth * head).sum() / (depth.norm() * head.norm() + 1e-20))
    if likeness < _LIKENESS:
        return None
    return image(near, frequency).sgn_(), float((depth * head).sum() / head.square().sum())


def _best_gain(volume: Tensor, wave: Tensor, where: Tensor, real: bool) -> tuple[float, float]:
    """The factor on the wave that leaves the smoothest image, after that image's roughness."""
    best = minimize_scalar(
        lambda gain: _roughness(_roots(volume, gain * wave, real), where),
        bounds=(0.6, 1.8),
        options={"xatol": 0.004},
    )
    return float(best.fun), float(best.x)


def _roughness(volume: Tensor, where: Tensor | int) -> float:
    return sum(float((volume - volume.roll(1, axis)).abs().mul_(where).mean()) for axis in range(3))


def _roots(volume: Tensor, wave: Tensor, real: bool, sigma: float = 0.0) -> Tensor:
    """Of x = -Re(w) ± sqrt(y² - Im(w)²), the root that is nearer to the voxel's neighbours."""
    along = wave.real.contiguous()
    across = torch.zeros_like(along) if real else wave.imag.square()
    power = volume.square()
    spread = (power - across).clamp_(min=0).sqrt_()
    trust = spread.square().div_(power.add_(1e-8))  # Where the roots meet, noise moves them far.
    size = across.addcmul_(along, along).sqrt_()
    sure = trust * ((along > 0) | (volume > 1.15 * size + 0.02 + 4 * sigma)) + 1e-6
    estimate = spread - along
    for passes in (2, 1):
        # A voxel with no sure neighbour is taken for air.
        guess = box(sure * estimate, passes).div_(box(sure, passes).add_(0.01 + 2 * sigma))
        root = spread.copysign(guess + along).sub_(along)
        estimate = torch.lerp(guess, root, trust / (trust + (0.03 + 10 * sigma) * (1 - trust)))
        sure = sure.add_(trust, alpha=0.3)
    return estimate.clamp_(min=0)
