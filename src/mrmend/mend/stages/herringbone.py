"""A spike that was taken into a magnitude image: y = |x + w|, for a wave w of unknown phase.

Squared, y² = x² + |w|² + 2x Re(w). The last term puts a copy of the head's spectrum at the spike's
frequency, which gives the phase of w at every voxel. Each voxel's x is then a root of a quadratic.

`solve` serves conformed cubes, whose air tells it the waves' strength. `solve_jointly` serves a
user's scan, and fits any number of waves in the tissue alone.

`mrmend.mend.stages.base` says where the constants come from.
"""

import copy
import itertools
import math

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from mrmend.core.files import Record
from mrmend.core.filters import box, pool, steps_of
from mrmend.core.geometry import Spacing, apply_along, interpolation_matrix
from mrmend.quality import noise
from mrmend.quality.spikes import Stripes

_WIDEST_CYCLES, _NEAREST_CYCLES = 7.0, 6.0  # The window's σ; the least distance from k = 0.
_LIKENESS = 0.9  # The least correlation between the stripes' depth and the head.
_SMOOTHER = 0.998  # A solution must have under this share of the input's roughness.
_MOST_WAVES = 3  # Solved at once.
_QUIET = 0.01  # The σ below which the air is taken to be free of noise.
_NODE_MM, _WINDOW_MM = 8.0, 6.5  # Between an envelope's samples; the σ of the window of each.
_DARKEST, _CALMEST = 0.3, 0.08  # Waves are fitted above this level, with this least local SD.
_STRONG = 0.08  # Above this joint amplitude, the fit takes a third step.
_SURE = 300.0  # The shared phase is smoothed until its power is this many times its error's.
_MARGIN = 1.5  # In σ: how far a voxel must exceed the waves to be taken for tissue.
_DOUBT = 0.15  # And by this share of the waves.
_FEW = 0.15  # With a smaller share of sure neighbours, a voxel is taken for air.
_SLACK, _NOISE = 0.02, 0.3  # How far a magnitude may be off: shares of the waves, and of σ.
_SLAB = 32  # Planes that are solved at once.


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


def solve_jointly(
    volume: Tensor, spacing: Spacing, found: list[Stripes], sigma: float
) -> tuple[Tensor, list[Record], float]:
    """The volume without these stripes, a record of each, and the noise's σ, at most `sigma`.

    Each wave is a carrier times a smooth complex envelope. A Gauss-Newton step takes the waves out,
    and adds to each envelope whatever is still left at its frequency.
    """
    strength = math.hypot(*(each.amplitude for each in found))
    frequencies = np.array([each.frequency for each in found])
    waves, flat = (_Waves(volume.shape, spacing, f) for f in (frequencies, np.zeros((1, 3))))
    weights = _weights(volume, spacing, strength)
    seen = flat.envelopes(weights)[0].real
    divisor = seen + 0.01 * seen.max() + 1e-12
    smooth = flat.parts(flat.envelopes(volume * weights) / divisor, np.zeros(1))[0]
    errors = np.array([4 * each.background * waves.noise_gain for each in found]) + 1e-12

    def left_in(image: Tensor) -> Tensor:
        return 2 * waves.envelopes((image - smooth).mul_(weights)) / divisor

    envelopes = left_in(volume)
    signs = _signs(volume, weights, waves, envelopes)
    envelopes, amplitudes = _shared(envelopes, seen, signs, errors)
    for _ in range(2 if strength > _STRONG else 1):
        estimate = _larger_root(volume, *waves.parts(envelopes, signs))
        envelopes, amplitudes = _shared(envelopes + left_in(estimate), seen, signs, errors)
    sigma = min(sigma, noise.in_calmest_tissue(estimate.clamp(min=0)))
    del estimate
    along, across = waves.parts(envelopes, signs)
    result = torch.empty_like(volume)
    for start in range(0, len(volume), _SLAB):
        slab = slice(max(0, start - 1), start + _SLAB + 1)
        roots = _likeliest_root(volume[slab], along[slab], across[slab], sigma)
        result[start : start + _SLAB] = roots[start - slab.start :][:_SLAB]
    records = [
        {"cycles": (frequency * volume.shape).tolist(), "amplitude": amplitude}
        for frequency, amplitude in zip(frequencies, amplitudes, strict=True)
    ]
    return result.mul_(volume != 0), records, sigma  # What was masked out stays so.


class _Waves:
    """Goes between a volume and the envelopes, `[waves, i, j, k]`, of waves of some frequencies."""

    def __init__(self, shape: torch.Size, spacing: Spacing, frequencies: np.ndarray) -> None:
        self.down, self.up, self.noise_gain = [], [], 1.0
        for n, size, rates in zip(shape, spacing, frequencies.T, strict=True):
            places, count = np.arange(n), max(2, min(n, round(n * size / _NODE_MM) + 1))
            apart = (places - np.linspace(0, n - 1, count)[:, None]) * size / _WINDOW_MM
            window = np.exp(-0.5 * apart**2) * (np.abs(apart) < 3.5)
            window /= window.sum(1).max()
            carriers = np.exp(2j * np.pi * np.outer(rates, places))
            cubic = interpolation_matrix(np.linspace(0, count - 1, n), count)
            self.down.append(window * carriers.conj()[:, None])
            self.up.append(cubic * carriers[..., None])
            self.noise_gain *= float(np.square(window).sum(1).max())

    def only(self, index: int) -> _Waves:
        """One of the waves."""
        one = copy.copy(self)
        one.down, one.up = ([m[index : index + 1] for m in each] for each in (self.down, self.up))
        return one

    def envelopes(self, volume: Tensor) -> Tensor:
        """The local means of the volume over each carrier."""
        x, (y, z) = self.down[0].swapaxes(0, 1), map(_complex, self.down[1:])
        rows = np.stack([x.real, x.imag], 2).reshape(-1, len(volume))
        planes = apply_along(rows, volume, 0).view(len(x), -1, 2, *volume.shape[1:])
        return torch.stack(
            [y[j] @ (torch.complex(*planes[:, j].unbind(1)) @ z[j].T) for j in range(len(y))]
        )

    def parts(
        self, envelopes: Tensor, signs: np.ndarray, planes: slice = slice(None)
    ) -> tuple[Tensor, Tensor]:
        """The sum of the waves' real parts, and that of their imaginary parts times `signs`."""
        x, (y, z) = self.up[0][:, planes].transpose(1, 2, 0), map(_complex, self.up[1:])
        nodes = np.flatnonzero(x.any((0, 2)))
        x, fine = x[:, nodes], torch.empty(len(nodes), len(y), 2, y.shape[1], z.shape[1])
        for j, envelope in enumerate(envelopes[:, nodes]):
            fine[:, j] = torch.view_as_real(y[j] @ envelope @ z[j].T).movedim(3, 1)
        along, across = (
            apply_along(np.stack([m.real, -m.imag], 3).reshape(len(x), -1), fine.flatten(0, 2), 0)
            for m in (x, -1j * signs * x)
        )
        return along, across


def _larger_root(volume: Tensor, along: Tensor, across: Tensor) -> Tensor:
    return volume.square().addcmul_(across, across, value=-1).clamp_(min=0).sqrt_().sub_(along)


def _likeliest_root(volume: Tensor, along: Tensor, across: Tensor, sigma: float) -> Tensor:
    """A voxel that is brighter than the waves has one root, and owes nothing to its neighbours.

    Any other takes the root that is nearer to its sure neighbours, or to air if it has none. Where
    the roots meet, noise moves them far, and it goes toward those neighbours as noise allows.
    """
    size, larger = torch.hypot(along, across), _larger_root(volume, along, across)
    excess = volume - size
    sure = excess.sub(size, alpha=_DOUBT).div_(_MARGIN * sigma + 0.01).sub_(1).clamp_(0, 1)
    support = box(sure)
    tissue = (support / _FEW - 0.5).clamp_(0, 1)
    wanted = box(sure * larger).div_(support.add_(1e-6)).mul_(tissue).add_(along)
    # The waves are fitted in the tissue, and are less well known away from it.
    slack = size.mul_(_SLACK + _DOUBT * 2 * (1 - tissue)).add_(_NOISE * sigma).mul_(2).mul_(volume)
    power = volume.square().addcmul_(across, across, value=-1)
    low, high = (power - slack).clamp_(min=0).sqrt_(), power.add_(slack).clamp_(min=0).sqrt_()
    chosen = wanted.abs().clamp_(low, high).copysign_(wanted).sub_(along)
    least = excess.abs_().clamp_(max=2 * sigma)  # This leaves the air its noise.
    return chosen.lerp_(larger, sure.mul_(tissue)).clamp_(min=least)


def _complex(values: np.ndarray) -> Tensor:
    return torch.from_numpy(values.astype(np.complex64))


def _weights(volume: Tensor, spacing: Spacing, strength: float) -> Tensor:
    """High in bright and calm tissue, where a wave is nearly added and is plainest to see."""
    steps = np.minimum(steps_of(spacing, 4.0), volume.shape).tolist()
    mean, power = box(pool(volume, steps)), box(pool(volume.square(), steps))
    level = (power - strength**2).clamp_(min=0).sqrt_()
    variance = (power - mean.square() - strength**2 / 2).clamp_(min=0)
    weights = (level / _DARKEST - 1).clamp_(1e-4, 1).div_(variance / _CALMEST**2 + 1)
    for axis, (n, step) in enumerate(zip(volume.shape, steps, strict=True)):
        apart = (np.arange(n)[:, None] + 0.5) / step - 0.5 - np.arange(weights.shape[axis])
        weights = apply_along(np.maximum(0, 1 - np.abs(apart)), weights, axis)
    return weights.mul_(volume != 0)


def _signs(volume: Tensor, weights: Tensor, waves: _Waves, envelopes: Tensor) -> np.ndarray:
    """For each wave: 1, or -1 if it runs the other way, or 0 if it is real.

    Stripes do not tell these apart. But y² holds the square of the sum of the imaginary parts, and
    so the product of each pair of them, with the product of their signs.
    """
    best = int(weights.sum((1, 2)).argmax())
    slab, count = slice(max(0, best - 8), best + 8), len(envelopes)
    real = waves.parts(envelopes, np.zeros(count), slab)[0]
    rest = volume[slab] - real
    smooth = box(rest, 2)
    detail = (rest - smooth).mul_(smooth).mul_(2)
    sure = weights[slab] * (weights[slab] > 0.2 * weights[slab].max())
    parts = [waves.only(j).parts(envelopes[j : j + 1], np.ones(1), slab)[1] for j in range(count)]

    def beat(i: int, j: int) -> Tensor:
        product = parts[i] * parts[j]
        return product.sub_(box(product, 2))

    # The strongest wave's own square is missing if it is real. The others are then taken to be so.
    square = beat(0, 0)
    evidence = float((square.square() * sure).sum()) + 1e-20
    error = math.sqrt(float((detail.square() * sure).sum() / (sure.sum() + 1e-20)) / evidence)
    if float((square * detail * sure).sum()) / evidence < min(0.5, 1 - 4 * error):
        return np.zeros(count)
    products = np.zeros((count, count))
    for i, j in itertools.combinations(range(count), 2):
        products[i, j] = products[j, i] = float((beat(i, j) * detail * sure).sum())
    leading = np.linalg.eigh(products)[1][:, -1]
    return np.where(leading * leading[0] < 0, -1.0, 1.0)


def _shared(
    envelopes: Tensor, seen: Tensor, signs: np.ndarray, errors: np.ndarray
) -> tuple[Tensor, list[float]]:
    """The envelopes, drawn toward one phase that they share; and their amplitudes.

    That phase is the image's own, and each wave adds a ramp to it. This carries the waves into the
    air. An envelope keeps of its own form what its squared error, in `errors`, cannot explain.
    """
    flipped = torch.from_numpy(signs < 0)[:, None, None, None]
    own, trust = torch.where(flipped, envelopes.conj(), envelopes), seen / (seen.max() + 1e-20)
    share = trust.square() / (trust.square().sum() + 1e-20)

    def smoothed(field: Tensor, passes: int) -> Tensor:
        return torch.complex(box(field.real, passes), box(field.imag, passes)) if passes else field

    def fitted(envelope: Tensor, phase: Tensor) -> Tensor:
        ratio, ramp = envelope * phase.conj() * share, torch.ones_like(phase)
        for axis, n in enumerate(ratio.shape):
            lines, step = ratio.movedim(axis, 0), max(1, min(3, n // 4))
            slope = (lines[step:] * lines[:-step].conj()).sum().angle() / step
            ramp.movedim(axis, 2).mul_(torch.exp(1j * slope * torch.arange(n)))
        return ramp * (ratio * ramp.conj()).sum()

    clarity = (own.abs().square() * share).sum((1, 2, 3)).numpy() / errors
    phase = own[clarity.argmax()].sgn()
    carriers = torch.stack([fitted(each, phase) for each in own])
    joint = (own * carriers.conj() / torch.from_numpy(errors).float()[:, None, None, None]).sum(0)
    passes = int(np.clip((_SURE / (clarity.sum() + 1e-9)) ** (2 / 3) - 1, 0, 4))
    near, far = smoothed(joint * trust, passes), smoothed(joint * trust, 8)
    phase = (near + 0.03 * far + 1e-20).sgn()
    model = carriers * phase
    misfit = ((own - model).abs().square() * share).sum((1, 2, 3))
    kept = (1 - 2 * torch.from_numpy(errors).float() / (misfit + 1e-20)).clamp_(min=0)
    own = model + (own - model) * kept[:, None, None, None] * trust / (trust + 0.03)
    return torch.where(flipped, own.conj(), own), carriers[:, 0, 0, 0].abs().tolist()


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
