"""Motion: solve for sudden moves where that can be done, and otherwise damp the ringing."""

from torch import Tensor

from mrmend.mend.stages.base import Case, Repair
from mrmend.mend.stages.motion import ringing, sudden


def repair(volume: Tensor, case: Case) -> Repair | None:
    return sudden.repair(volume, case) or ringing.repair(volume, case)
