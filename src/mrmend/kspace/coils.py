"""Prewhiten and compress the coils, and give them their maps."""

from dataclasses import dataclass

import numpy as np

from mrmend.kspace.espirit import coil_maps
from mrmend.kspace.grid import centred
from mrmend.kspace.raw import Raw

MOST_COILS = 12  # Set by hand, to bound the time of a slice.
_QUIETEST = 1e-5  # The least variance of noise, as a share of the greatest: a coil may be dead.


@dataclass(frozen=True)
class Coils:
    """One slice in virtual coils of equal noise: its `data`, and `maps` of length 1 or 0.

    An image under those maps, times `gain`, is the image under the scanner's own `physical` ones.
    Unless the user gave them, these have length 1 too, and the first has no phase.
    """

    data: np.ndarray
    maps: np.ndarray
    gain: np.ndarray
    physical: np.ndarray

    @classmethod
    def of(cls, kspace: np.ndarray, raw: Raw, index: int) -> Coils:
        """`kspace` is that of the slice `index`, on any scale."""
        whitening = _whitening(raw.noise, len(kspace))
        kept = _components(_mixed(whitening, kspace))
        mixing = kept.conj().T @ whitening
        data = _mixed(mixing, kspace)
        if raw.maps is not None:
            maps = _mixed(mixing, physical := raw.maps[index])
            gain = _ratio(np.float32(1), np.linalg.norm(maps, axis=0))
            return cls(data, maps * gain, gain, physical)
        source = data
        if raw.calibration is not None and (centre := raw.calibration[index]).any():
            source = centred(_mixed(mixing, centre / np.abs(centre).max()), data.shape[1:])
        maps = coil_maps(source)
        physical = _mixed(np.linalg.solve(whitening, kept), maps)
        gain = np.linalg.norm(physical, axis=0) * np.exp(1j * np.angle(physical[0]))
        return cls(data, maps, gain, _ratio(physical, gain))


def _whitening(noise: np.ndarray | None, count: int) -> np.ndarray:
    """The inverse square root of the covariance, at the scale of the quietest coil."""
    if noise is None:
        return np.eye(count)
    variances, vectors = np.linalg.eigh(noise)
    variances = variances.clip(min=_QUIETEST * variances.max())
    return np.asarray(vectors * np.sqrt(variances.min() / variances) @ vectors.conj().T)


def _components(kspace: np.ndarray) -> np.ndarray:
    """`[coils, virtual coils]`: all as they are, or the `MOST_COILS` principal components."""
    if len(kspace) <= MOST_COILS:
        return np.eye(len(kspace))
    samples = kspace.reshape(len(kspace), -1)
    return np.linalg.eigh(samples @ samples.conj().T)[1][:, : -MOST_COILS - 1 : -1]


def _mixed(matrix: np.ndarray, coils: np.ndarray) -> np.ndarray:
    return np.tensordot(matrix.astype(np.complex64), coils.astype(np.complex64), 1)


def _ratio(above: np.ndarray | np.float32, below: np.ndarray) -> np.ndarray:
    return np.asarray(above * (below != 0) / np.where(below != 0, below, 1))
