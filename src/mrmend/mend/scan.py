"""Repair a user's own scan in memory, on its own grid and scale.

>>> repaired, report = repair_scan(read_scan("scan.nii.gz"))
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from mrmend.core.errors import unknown_choice
from mrmend.core.files import Record
from mrmend.core.filters import box
from mrmend.core.geometry import Spacing
from mrmend.mend.native.repairs import DEFAULT_REPAIRS, STEPS, details_of_stage, shipped_mend
from mrmend.mend.pipeline import Mend
from mrmend.mend.stages import ORDER
from mrmend.quality import reasons
from mrmend.quality.exam import Exam
from mrmend.runtime.devices import best_device
from mrmend.scans.mark import Mark
from mrmend.scans.volume import Volume

Network = Callable[[Tensor, Spacing], Tensor]
_MAKE_NEGATIVES = {"spike", "zipper", "ghosting", "noise", "motion"}


@dataclass(frozen=True)
class Repaired:
    """The `scan` that came in, examined `before` and `after`, and the details of what was `done`.

    Shading that was removed is in `field`, in RAS order.
    """

    scan: Volume
    before: Exam
    after: Exam
    done: dict[str, Record]
    field: Tensor | None = None

    @property
    def mark(self) -> Mark:
        """For the result's header."""
        motion, mark = reasons.finding(self.before, "motion")[0], self.after.mark or Mark()
        if motion and reasons.flagged({"motion": motion}):
            return mark._replace(motion=max(mark.motion, motion))
        return mark

    @property
    def result(self) -> Volume:
        """With its `mark`; or the scan itself, if nothing has changed."""
        if self.after is self.before:
            return self.scan
        voxels = (self.after.volume * self.after.scale).add_(self.after.offset).numpy()
        if self.after.aside is not None:
            kept, offset = self.scan.to_ras().voxels, self.after.offset
            if self.field is not None:  # Or the rim of the brain would keep its shading.
                kept = (kept - offset) / self.field.numpy() + offset
            np.copyto(voxels, kept, where=self.after.aside.numpy())
        return replace(self.scan.from_ras(voxels), description=str(self.mark))

    @property
    def report(self) -> Record:
        before, after = reasons.measure_all(self.before), reasons.measure_all(self.after)
        names = dict.fromkeys([*reasons.flagged(before), *self.done, *reasons.flagged(after)])
        return {
            "changed": self.after is not self.before,
            "intensity_scale": self.before.scale,
            "quality": {"before": before, "after": after},
            "artifacts": {name: self._entry(name, before, after) for name in names},
        }

    def _entry(self, name: str, before: reasons.Values, after: reasons.Values) -> Record:
        entry = {
            "before": before.get(name),
            "after": after.get(name),
            "repaired": name in self.done,
        }
        is_described = name not in reasons.REASONS or "direction" in self.done.get(name, {})
        found = {} if is_described else reasons.details_of(self.before, name)
        return entry | found | self.done.get(name, {})


def load_shipped() -> Mend:
    """The Mend that comes with mrmend, ready to use."""
    return shipped_mend(best_device())


def known_repairs(names: Iterable[str]) -> tuple[str, ...]:
    """These names, each once and in order. An unknown one is an error."""
    wanted = {names} if isinstance(names, str) else set(names)
    for name in sorted(wanted - set(STEPS)):
        raise unknown_choice("repair", name, STEPS)
    return tuple(name for name in STEPS if name in wanted)


def repair_scan(
    scan: Volume,
    mend: Mend | None = None,
    only: Collection[str] = DEFAULT_REPAIRS,
    instead: Network | None = None,
) -> tuple[Volume, Record]:
    """The repaired scan, or `scan` itself, and a report.

    That has `changed` and `intensity_scale`. Its `quality` has every number of `mrmend check`,
    `before` and `after`, and its `artifacts` those that were found or repaired, with their details.
    `mend` is one of your own, in place of the repairs that come with mrmend. Or another network
    repairs the RAS volume `[x, y, z]` `instead`.
    """
    repaired = repair(scan, Exam.of(scan), known_repairs(only), (), mend, instead)
    return repaired.result, repaired.report


@torch.no_grad()
def repair(
    scan: Volume,
    exam: Exam,
    only: Collection[str],
    force: Collection[str] = (),
    mend: Mend | None = None,
    instead: Network | None = None,
) -> Repaired:
    """Make each repair of `only` that is due, and each of `force`."""
    if instead:
        volume = instead(exam.volume / exam.top, exam.spacing) * exam.top
        done: dict[str, Record] = {name: {} for name in reasons.flagged(reasons.measure_all(exam))}
    elif mend and not mend.is_shipped:
        stages = set(only) & set(ORDER)
        volume, found = mend.repair(exam.volume / exam.top, exam.spacing, stages, native=True)
        volume, done = volume * exam.top, {f["name"]: details_of_stage(f) for f in found}
    else:
        return _in_steps(scan, exam, only, force)
    return Repaired(scan, exam, _after(exam, volume, done) if done or instead else exam, done)


def _in_steps(scan: Volume, exam: Exam, only: Collection[str], force: Collection[str]) -> Repaired:
    current, done, field = exam, {}, None
    for name, step in STEPS.items():
        if not (name in force or (name in only and step.is_due(current))):
            continue
        volume, details = step.apply(current) or (None, {})
        if volume is not None and volume.sum().isfinite():
            field, done[name] = details.pop("field", field), details
            current = _after(current, volume, {name: details})
    return Repaired(scan, exam, current, done, field)


def _after(exam: Exam, volume: Tensor, done: dict[str, Record]) -> Exam:
    """The repaired head, marked with what a later measure of its motion must know."""
    mark = exam.mark or Mark()
    mark = mark._replace(left=done.get("motion", {}).get("left", mark.left))
    if "noise" in done:
        mark = mark._replace(noise=max(mark.noise, reasons.finding(exam, "noise")[0] or 0))
    return exam.after(_within_bounds(volume, exam.volume, done), mark)


def _within_bounds(result: Tensor, volume: Tensor, repaired: Iterable[str]) -> Tensor:
    """No voxel turns negative, and regions that were masked out, such as a face, stay empty."""
    names = set(repaired)
    result = torch.maximum(result, volume.clamp(max=0) * (not names & _MAKE_NEGATIVES))
    if names <= {"bias", "gamma"} or "anisotropy" in names:  # Thick slices zero the outer planes.
        return result
    empty = volume == 0
    return result.masked_fill_(empty & (box(empty.float()) > 0.3), 0) if empty.any() else result
