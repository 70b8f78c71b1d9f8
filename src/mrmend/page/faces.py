"""Which parts of a slice may be shown without showing a face.

Everything is measured from the front of the brain. A slab, or a small brain, is thereby blanked
more and never less. The distances were set by hand on adult heads.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

_POLE_MM = 5  # How much of the front of the brain counts as its pole.
_BROW_MM = 10  # Above the pole.
_TEMPLES_MM, _EARS_MM = 70, 115  # Behind the pole.
_EYES_MM = (32, 32)  # The eyes lie less far behind the pole than this, and further below it.
_RIM_MM, _SCALP_MM = 3, 16  # Around the brain: in front of the temples, and behind them.


@dataclass(frozen=True)
class Face:
    """Where the brain's frontal pole is, in mm from the volume's corner."""

    front: float
    height: float

    @classmethod
    def below(cls, profile: np.ndarray, spacing: np.ndarray) -> Face:
        """From the brain's outline as seen from the side, `[y, z]`."""
        y, z = ((i + 0.5) * mm for i, mm in zip(np.nonzero(profile), spacing[1:], strict=True))
        return cls(float(y.max()), float(z[y >= y.max() - _POLE_MM].mean()))

    @property
    def brow(self) -> float:
        """Axial planes above this show no face."""
        return self.height + _BROW_MM

    @property
    def ears(self) -> float:
        """Coronal planes behind this show no face."""
        return self.front - _EARS_MM

    def shown(self, brain: np.ndarray, y: np.ndarray, z: np.ndarray, pixel_mm: float) -> np.ndarray:
        """The pixels of a slice to keep. `y` and `z` are their positions, and broadcast to it."""
        clear = np.broadcast_to((z >= self.brow) | (y <= self.ears), brain.shape)
        if clear.all() or not brain.any():
            return clear
        distance = ndimage.distance_transform_edt(~brain, pixel_mm)
        near = distance <= np.where(y > self.front - _TEMPLES_MM, _RIM_MM, _SCALP_MM)
        # A brain mask may leak into the orbits.
        eyes = (y > self.front - _EYES_MM[0]) & (z < self.height - _EYES_MM[1])
        return clear | (near & ~eyes)
