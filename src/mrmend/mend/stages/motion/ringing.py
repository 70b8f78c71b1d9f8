"""Many small moves, or any motion that cannot be solved. The refiner damps its ringing.

In a user's scan, `mrmend check`'s detector finds it. In a cube of the comparison, where a model may
know only what it was trained on, it shows as ghosts in the air, or else Mend's own network decides.

`mrmend.mend.stages.base` says where the constants come from.
"""

from torch import Tensor

from mrmend.core.geometry import centred_affine
from mrmend.mend.networks.refiner import Task
from mrmend.mend.stages.base import Case, Repair
from mrmend.mend.stages.motion import sudden
from mrmend.quality.exam import Exam
from mrmend.quality.ghosts import ghosts_in_air
from mrmend.quality.reasons import REASONS, details_of, finding
from mrmend.scans.volume import Volume

# An amplitude; and, fitted, the head's error over it.
_FAINTEST_GHOSTS, _HEAD_OVER_AIR = 0.012, 2.8
_SURE = 2.0  # The mean logit above which a scan counts as moved.
_LEFT = 0.9  # Fitted: see `Repair.left`.


def repair(volume: Tensor, case: Case) -> Repair | None:
    """Finds the `axis` along which the head moved, and gives the evidence for it."""
    refiner, detector = case.networks.refiner, case.networks.motion_detector
    if not refiner.is_trained_for("ringing"):
        return None
    (_, (second, _), (ghosts, axis)) = sorted(ghosts_in_air(volume, case.spacing))
    if case.native:
        exam = Exam.of(Volume(volume.numpy(), centred_affine(volume.shape, case.spacing)))
        share = finding(exam, "motion")[0] or 0
        if share < REASONS["motion"].doubtful:
            return None
        axis, error, evidence = details_of(exam, "motion")["axis"], share * exam.scale, {}
    elif ghosts > max(_FAINTEST_GHOSTS, 2 * second):
        error, evidence = _HEAD_OVER_AIR * ghosts, {"ghosts_in_air": ghosts}
    elif (moved := sudden.evident_axis(volume, case.spacing)) is not None:
        axis, error, evidence = moved, detector.examine(volume.movedim(moved, 2))[1], {}
    else:
        logit, error, axis = max((*detector.examine(volume.movedim(a, 2)), a) for a in range(3))
        if logit < _SURE:
            return None
        evidence = {"logit": logit}
    task = Task("ringing", error, case.spacing[axis])
    restored = refiner.restore(volume.movedim(axis, 2), task).movedim(2, axis).contiguous()
    return Repair(restored, _LEFT, {"axis": axis, "kind": "ringing", **evidence}, severity=error)
