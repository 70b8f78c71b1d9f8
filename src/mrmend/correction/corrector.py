"""One set of weights, applied to one scan at a time on the scan's own grid and scale."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from mrmend.core.cache import sha256
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, StrPath
from mrmend.correction import fixed_grid, verdict
from mrmend.correction.images import as_volume, mask_for
from mrmend.mend.native.repairs import DEFAULT_REPAIRS, prepared, shipped_mend
from mrmend.mend.pipeline import Mend
from mrmend.mend.scan import Repaired, known_repairs, repair
from mrmend.mend.stages import ORDER
from mrmend.quality.exam import Exam
from mrmend.runtime.devices import choose_device
from mrmend.scans.volume import Volume
from mrmend.training.weights import load_model, shipped_file

# A Mend of the workflow has seen one scanner, so its other stages can harm a good scan.
_SAFE_STAGES = ("spike", "ghosting", "noise")
_SHIPPED = ("outliner", "inspector", "steadier", "mend")


class Corrector:
    """Repairs one scan at a time, in memory. Calling it gives the result and a report.

    `model` is a weights file of the workflow, in place of the repairs that come with mrmend. `only`
    names the repairs that may be made, and `force` those that are made even if nothing is found.
    `device` is where the networks run, such as `cpu` or `cuda:1`; by default, any GPU.

    >>> repaired, report = Corrector(only=["noise"])(nibabel.load("scan.nii.gz"))
    >>> array, report = Corrector(device="cpu")(array, spacing=(1, 1, 1.2))
    """

    def __init__(
        self,
        model: StrPath | None = None,
        only: Iterable[str] | None = None,
        force: Iterable[str] | None = None,
        device: str | torch.device | None = None,
    ) -> None:
        self.device, self.forced = choose_device(device), known_repairs(force or ())
        self.repairs = known_repairs(only) if only else _SAFE_STAGES if model else DEFAULT_REPAIRS
        self._own: Any = None
        if model is None:
            hashes = "".join(sha256(shipped_file(name)) for name in _SHIPPED).encode()
            self.identity = {"file": "shipped", "network": "mend"}
            self.identity["sha256"] = hashlib.sha256(hashes).hexdigest()
            return
        self._own, self._about = load_model(model)
        name = self._about["architecture"]["network"]
        if self.forced:
            raise MrmendError("--force works with mrmend's own repairs, and not with --model.")
        if isinstance(self._own, Mend):
            prepared(self._own, self.device)
            for missing in sorted(set(self.repairs) - set(ORDER)):
                raise MrmendError(f"'{model}' has no repair for '{missing}'. Leave out --model.")
        elif only:
            raise MrmendError(f"--only needs Mend's weights: '{name}' cannot tell artifacts apart.")
        self.identity = {"file": Path(model).name, "network": name, "sha256": sha256(model)}

    @property
    def network(self) -> Any:
        """The model that was given, or the Mend that comes with mrmend."""
        return self._own or shipped_mend(self.device)

    def __call__(
        self, scan: Any, spacing: Sequence[float] | None = None, mask: Any = None
    ) -> tuple[Any, Record]:
        """The repaired scan, in the form in which it came, and a report with its `verdict`.

        `scan` is a nibabel image; a `Volume`; or an array or tensor `[x, y, z]` in RAS order, with
        its voxel sizes in `spacing`. `mask` is a brain mask of your own, on the scan's grid.
        """
        volume, like_input = as_volume(scan, spacing)
        repaired = self.repair(volume, mask_for(volume, mask))
        return like_input(repaired.result), self.report(repaired)

    def repair(self, scan: Volume, mask: Volume | None) -> Repaired:
        """All that is known of the repair, from which its files and pictures are made."""
        mend, instead = self._own, None
        if self._own:
            fixed_grid.check_fit(self._about, scan.to_ras(), any_grid=isinstance(mend, Mend))
        if self._own and not isinstance(mend, Mend):
            mend, instead = (
                None,
                partial(fixed_grid.predict, self._own.to(self.device), self._about),
            )
        exam = Exam.of(scan, mask, self.device)
        return repair(scan, exam, self.repairs, self.forced, mend, instead)

    @staticmethod
    def report(repaired: Repaired) -> Record:
        report = repaired.report
        return {"verdict": verdict.of(report)} | report
