"""What can be wrong with a scan: how each is measured, and from where on it is doubtful or bad.

docs/check.md says where the limits come from.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from mrmend.core.files import Record
from mrmend.quality import ghosts, noise, slices, spikes, zipper
from mrmend.quality.exam import Exam
from mrmend.scans.mark import Mark

GOOD, DOUBTFUL, BAD = "good", "doubtful", "bad"
SHARE = "share of bright brain tissue"
Finding = tuple[float | None, Record]
Values = Mapping[str, float | None]
# Fitted on simulated faults in the training heads: the true error of motion over the inspector's
# estimate, which leaves out what it cannot see; and what that estimate takes from other faults.
_UNSEEN_MOTION, _LIKE_RINGING = 2.0, {"spike": 1.0, "ghosting": 0.25}
_UNDER_NOISE = ((0.035, 0.06), (0, 0.0125))  # Levels of noise, and its estimate for a still head.
# That estimate for five still training heads once they are denoised, over their former noise.
_DENOISED = 0.25
_TOO_THICK = 2.5  # From this anisotropy on, still training heads look as if they had moved.
_UNSEEN = 1.6  # The inspector is believed if it sees slices this much thicker than the header says.
_ON_BRAIN = 4  # A millilitre that wraps onto the brain counts for so many more.


@dataclass(frozen=True)
class Reason:
    """`measure` gives a number, higher for worse, and details. `usual` is a good scan's."""

    measure: Callable[[Exam], Finding]
    doubtful: float
    bad: float
    unit: str
    description: str
    usual: float = 0.0

    def badness(self, value: float) -> float:
        """0 for a usual value, 1 where a scan becomes doubtful, and 2 where it becomes bad."""
        if value < self.doubtful:
            return max(0, value - self.usual) / (self.doubtful - self.usual)
        return 1 + (value - self.doubtful) / (self.bad - self.doubtful)


def _motion(exam: Exam) -> Finding:
    """Spikes, ghosts, coarse noise and what denoising leaves look like ringing, and are taken out.

    A repair takes away the ringing that the inspector sees sooner than the error that it stands
    for. So a repaired scan has at least the motion that its repair has left.
    """
    if not exam.inspection or (finding(exam, "anisotropy")[0] or 0) >= _TOO_THICK:
        return None, {}
    others = {name: finding(exam, name)[0] for name in _LIKE_RINGING}
    explained = sum((_LIKE_RINGING[name] * (others[name] or 0)) ** 2 for name in flagged(others))
    explained += float(np.interp(finding(exam, "noise")[0] or 0, *_UNDER_NOISE)) ** 2
    mark, seen = exam.mark or Mark(), float(ringing(exam).max())
    explained += (_DENOISED * mark.noise) ** 2
    error = _UNSEEN_MOTION * math.sqrt(max(0.01 * seen**2, seen**2 - explained))
    return max(error, mark.left), {}


def ringing(exam: Exam) -> np.ndarray:
    """The inspector's estimate along each axis; but 0 across thick slices, which ring anyway."""
    assert exam.inspection
    thickness, details = finding(exam, "anisotropy")
    thick = details["axis"] if flagged({"anisotropy": thickness}) else -1
    return np.where(np.arange(3) == thick, 0, exam.inspection.estimates["motion"])


def _noise(exam: Exam) -> Finding:
    if exam.inspection:
        sigma = float(exam.inspection.estimates["noise"].mean())
    else:
        sigma = exam.top * noise.of_a_real_scan(exam.volume / exam.top, exam.spacing)[0]
    return sigma, {"std": sigma}


def _wrap(exam: Exam) -> Finding:
    if not exam.outline:
        return None, {}
    on_brain = exam.outline.folded_on_brain_ml
    return exam.outline.folded_ml + _ON_BRAIN * on_brain, {"on_brain_ml": on_brain}


def _anisotropy(exam: Exam) -> Finding:
    thickest, details = slices.measure(exam.volume, exam.spacing)
    unit = max(1.0, min(exam.spacing))
    seen = exam.inspection.estimates["slices"] if exam.inspection else np.zeros(3)
    if not details["interpolated"] and seen.max() > _UNSEEN * thickest:
        thickest, details = float(seen.max()), {"axis": int(seen.argmax())}
    return max(1.0, thickest / unit), details | {"thickness_mm": thickest}


def _blur(exam: Exam) -> Finding:
    if not exam.inspection:
        return None, {}
    sigmas = exam.inspection.estimates["blur"]
    return float(np.sqrt(np.square(sigmas).mean())), {"sigma_mm": sigmas.round(2).tolist()}


def _of_voxels(measure: Callable[..., Finding]) -> Callable[[Exam], Finding]:
    return lambda exam: measure(exam.volume, exam.spacing, exam.brain)


REASONS = {
    "motion": Reason(_motion, 0.018, 0.045, SHARE, "The RMS error that motion left in the brain."),
    "noise": Reason(_noise, 0.055, 0.12, SHARE, "The RMS noise in the brain, at 1 mm or coarser."),
    "bias": Reason(
        lambda exam: (exam.tissues.strength if exam.tissues else None, {}),
        0.2,
        0.5,
        "log ratio",
        "The RMS of the log of the brain's shading.",
    ),
    "spike": Reason(
        _of_voxels(spikes.measure),
        spikes.DOUBTFUL,
        spikes.BAD,
        SHARE,
        "The RMS of spikes' stripes.",
    ),
    "ghosting": Reason(
        _of_voxels(ghosts.measure),
        ghosts.DOUBTFUL,
        ghosts.BAD,
        "share of the head",
        "The amplitude of the head's ghosts.",
    ),
    "zipper": Reason(
        _of_voxels(zipper.measure),
        zipper.DOUBTFUL,
        zipper.BAD,
        SHARE,
        "The σ of the extra noise in the worst plane.",
    ),
    "wrap": Reason(
        _wrap,
        15,
        150,
        "ml",
        f"The tissue that has wrapped around. What lies on the brain counts {1 + _ON_BRAIN} times.",
    ),
    "coverage": Reason(
        lambda exam: (exam.outline.missing if exam.outline else 1.0, {}),
        0.005,
        0.04,
        "share of the brain",
        "The brain that is cut off. It is 1 if no brain was found.",
    ),
    "anisotropy": Reason(
        _anisotropy,
        1.75,
        3.5,
        "ratio",
        "The true thickness of the slices, over 1 mm or the finest voxel size if that is more.",
        usual=1.0,
    ),
    "blur": Reason(
        _blur, 0.8, 1.6, "mm", "The RMS σ of a Gaussian blur along the axes.", usual=0.3
    ),
    "contrast": Reason(
        lambda exam: (exam.tissues.contrast if exam.inspection and exam.tissues else None, {}),
        0.85,
        0.92,
        "ratio",
        "The darker of grey and white matter over the brighter.",
        usual=0.75,
    ),
}
_ERRORS = ("motion", "noise", "spike", "ghosting", "zipper")


def finding(exam: Exam, name: str) -> Finding:
    """One reason's number, or None if it cannot be measured; and its details."""
    if name not in exam.measured:
        value, details = REASONS[name].measure(exam)
        known = value is not None and math.isfinite(value)
        exam.measured[name] = (float(f"{value:.4g}") if known else None), details
    return exam.measured[name]


def measure_all(exam: Exam) -> dict[str, float | None]:
    return {name: finding(exam, name)[0] for name in REASONS}


def details_of(exam: Exam, name: str) -> Record:
    """Those of motion cost as much again, so they are found only when they are asked for."""
    if name == "motion" and exam.ripples:
        axis = int(ringing(exam).argmax())
        return exam.ripples.describe(axis, exam.ripples.directions(axis)[0])
    return finding(exam, name)[1]


def flagged(values: Values) -> list[str]:
    """The reasons that reach their limit, in the order of `REASONS`."""
    return [name for name, reason in REASONS.items() if (values.get(name) or 0) >= reason.doubtful]


def badness(values: Values) -> float:
    """That of the worst reason."""
    return max(reason.badness(values.get(name) or 0) for name, reason in REASONS.items())


def total_error(values: Values) -> float:
    """The root sum of squares of the reasons that are errors in the voxels."""
    return math.hypot(*(values.get(name) or 0 for name in _ERRORS))


def verdict(values: Values) -> str:
    if any((values.get(name) or 0) >= reason.bad for name, reason in REASONS.items()):
        return BAD
    return DOUBTFUL if flagged(values) else GOOD
