"""Many small moves, or any motion that cannot be solved. The refiner damps its ringing.

It shows as ghosts in the air, in line with the head. Where the air is masked, a network decides.

`mrmend.mend.stages.base` says where the constants come from.
"""

from torch import Tensor

from mrmend.mend.networks.refiner import Task
from mrmend.mend.stages.base import Case, Repair
from mrmend.mend.stages.motion import sudden
from mrmend.quality.ghosts import ghosts_in_air

# An amplitude; and, fitted, the head's error over it.
_FAINTEST_GHOSTS, _HEAD_OVER_AIR = 0.012, 2.8
_SURE = 2.0  # The mean logit above which a scan counts as moved.
# A user's scan needs more. Of 14 still scans from other scanners, a soft one has a logit of 2.0 and
# an interpolated one ghosts of 0.017; 24 training heads with simulated motion have 3.5 or more.
_NATIVE_SURE, _NATIVE_GHOSTS = 3.2, 0.03
_LEFT = 0.9  # Fitted: see `Repair.left`.


def repair(volume: Tensor, case: Case) -> Repair | None:
    """Finds the `axis` along which the head moved, and gives the evidence for it."""
    refiner, detector = case.networks.refiner, case.networks.motion_detector
    if not refiner.is_trained_for("ringing"):
        return None
    (_, (second, _), (ghosts, axis)) = sorted(ghosts_in_air(volume, case.spacing))
    if ghosts > max(_FAINTEST_GHOSTS, 2 * second) and (
        not case.native
        or ghosts > _NATIVE_GHOSTS
        or detector.examine(volume.movedim(axis, 2))[0] > _SURE
    ):
        error, evidence = _HEAD_OVER_AIR * ghosts, {"ghosts_in_air": ghosts}
    elif (moved := sudden.evident_axis(volume, case.spacing)) is not None:
        axis, error, evidence = moved, detector.examine(volume.movedim(moved, 2))[1], {}
    else:
        logit, error, axis = max((*detector.examine(volume.movedim(a, 2)), a) for a in range(3))
        if logit < (_NATIVE_SURE if case.native else _SURE):
            return None
        evidence = {"logit": logit}
    task = Task("ringing", error, case.spacing[axis])
    restored = refiner.restore(volume.movedim(axis, 2), task).movedim(2, axis).contiguous()
    return Repair(restored, _LEFT, {"axis": axis, "kind": "ringing", **evidence}, severity=error)
