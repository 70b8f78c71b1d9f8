"""The repairs of a user's own scan, in their order, and what sets each of them off."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from mrmend.core.files import Record
from mrmend.mend.native import gibbs, motion, noise, shading
from mrmend.mend.networks.refiner import Refiner
from mrmend.mend.pipeline import Mend
from mrmend.mend.stages import ghosting, spike
from mrmend.mend.stages.base import Case, Repair
from mrmend.networks.convolution import place
from mrmend.quality.exam import Exam
from mrmend.quality.reasons import finding, flagged
from mrmend.runtime import devices
from mrmend.training.weights import load_network, load_pretrained, shipped_file

Done = tuple[Tensor, Record] | None


class Step(NamedTuple):
    """`apply` gives the volume and details, or None if it finds nothing to work on.

    `is_due` is asked of the scan as the steps before have left it.
    """

    apply: Callable[[Exam], Done]
    is_due: Callable[[Exam], bool]
    by_default: bool = True


def prepared(mend: torch.nn.Module, device: torch.device) -> Mend:
    """Move it to the device, with its refiner in the precision that it was trained in."""
    assert isinstance(mend, Mend)
    place(mend, device)
    mend.refiner.precision = devices.half_precision(device)
    return mend


@cache
def shipped_mend(device: torch.device) -> Mend:
    """The Mend that comes with mrmend."""
    mend = prepared(load_network(shipped_file("mend")), device)
    mend.is_shipped = True
    return mend


def _found(name: str) -> Callable[[Exam], bool]:
    return lambda exam: bool(flagged({name: finding(exam, name)[0]}))


def _inversion(stage: Callable[[Tensor, Case], Repair | None]) -> Callable[[Exam], Done]:
    """A stage of Mend that needs no network, and works on any scale."""

    def apply(exam: Exam) -> Done:
        done = stage(exam.volume, Case(exam.spacing, True, shipped_mend(exam.device)))
        return (done.volume, done.details) if done else None

    return apply


def _on_request(name: str) -> Step:
    """A stage of Mend, which looks for its artifact itself, on its own scale."""

    def apply(exam: Exam) -> Done:
        mend = shipped_mend(exam.device)
        volume, found = mend.repair(exam.volume / exam.top, exam.spacing, [name], native=True)
        return (volume * exam.top, details_of_stage(found[0])) if found else None

    return Step(apply, lambda exam: True, by_default=False)


def details_of_stage(found: Record) -> Record:
    return {k: v for k, v in found.items() if k not in ("name", "severity", "remaining")}


def _refined(repair: Callable[[Exam, Refiner], Done]) -> Callable[[Exam], Done]:
    return lambda exam: repair(exam, shipped_mend(exam.device).refiner)


def _steadied(exam: Exam) -> Done:
    return motion.steady(exam, load_pretrained("steadier", exam.device))


def _is_like_a_t1(exam: Exam) -> bool:
    """Whether CSF is dark. The steadier knows no other contrast."""
    return bool(exam.tissues and exam.tissues.levels[0] < exam.tissues.levels[2])


def _has_moved(exam: Exam) -> bool:
    """What one repair has left is nothing that a second would find."""
    return _found("motion")(exam) and _is_like_a_t1(exam) and not (exam.mark and exam.mark.left)


def _is_shaded(exam: Exam) -> bool:
    """Where CSF is bright, as in a T2, a large dark lesion can be taken for shading."""
    return bool(exam.tissues and exam.tissues.is_shaded) and _is_like_a_t1(exam)


def _bias(exam: Exam) -> Done:
    if not exam.tissues:
        return None
    volume, field = shading.flatten(exam.volume, exam.tissues)
    return volume, {"field": field}


STEPS = {
    "spike": Step(_inversion(spike.repair), _found("spike")),
    "zipper": Step(_refined(noise.remove_zipper), _found("zipper")),
    "ghosting": Step(_inversion(ghosting.repair), _found("ghosting")),
    "motion": Step(_steadied, _has_moved),
    "noise": Step(_refined(noise.denoise), _found("noise")),
    "gibbs": Step(lambda exam: (gibbs.unring(exam.volume), {}), lambda exam: True, False),
    "blur": _on_request("blur"),
    "anisotropy": _on_request("anisotropy"),
    "bias": Step(_bias, _is_shaded),
    "gamma": _on_request("gamma"),
}
DEFAULT_REPAIRS = tuple(name for name, step in STEPS.items() if step.by_default)
