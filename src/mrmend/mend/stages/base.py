"""What each of Mend's stages is given, and what it gives back.

A stage's `repair` takes a RAS volume `[x, y, z]` on the CPU, with bright tissue near 1, and its
`Case`. It returns a `Repair` on the same grid, or None if it does not find its artifact.

Unless a comment names another source, the stages' constants were set by hand, on simulated
artifacts in IXI heads and in the 1 mm heads of docs/model-card.md. Amplitudes are shares of bright
tissue. Those marked as fitted are rounded, typical values of a measurement on such artifacts,
which `python -m benchmarks.calibration` makes again.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from torch import Tensor

from mrmend.core.files import Record
from mrmend.core.geometry import Spacing
from mrmend.mend.networks import Networks
from mrmend.mend.networks.refiner import Task


@dataclass
class Case:
    """What is known of a volume, apart from its voxels.

    A `native` scan is a user's own: it has some noise, shading and contrast of its own, which are
    no artifacts, and its clean scale is unknown. Any other is a conformed cube of the protocol.
    `found` holds the findings of earlier stages. `noise` is σ, if one of them has changed the air
    in which it is measured. `undenoised` is a cube as it was before faint Gaussian noise was
    removed, with that noise's σ: an inversion needs the detail that went with it.
    """

    spacing: Spacing
    native: bool
    networks: Networks
    found: dict[str, Record] = field(default_factory=dict)
    noise: float | None = None
    undenoised: tuple[Tensor, float] | None = None

    def denoised(self, volume: Tensor, sigma: float, task: str = "noise") -> Tensor:
        """The refiner's result for noise of that σ."""
        return self.networks.refiner.restore(volume, Task(task, sigma, min(self.spacing)))

    @property
    def softened(self) -> bool:
        """Whether a repair has been made that cannot bring all detail back."""
        return any(name in self.found for name in ("noise", "blur", "motion", "anisotropy"))


class Repair(NamedTuple):
    """A stage's result. A stage that finds nothing returns None.

    `left` is the share of the artifact's RMS error that such a repair typically leaves. With the
    size of the change it gives the artifact's severity, unless the stage states a `severity`.
    """

    volume: Tensor
    left: float
    details: Record
    severity: float | None = None
