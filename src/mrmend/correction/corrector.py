"""One set of weights, applied to one scan at a time on the scan's own grid and scale."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from mrmend.artifacts.settings import choose
from mrmend.core.cache import sha256
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, StrPath
from mrmend.correction import fixed_grid, verdict
from mrmend.mend.pipeline import Mend
from mrmend.mend.scan import DEFAULT_REPAIRS, SHIPPED, load_shipped, prepared, repair_scan
from mrmend.scans.volume import Volume
from mrmend.training.weights import load_network, read_tensors


class Corrector:
    """Repairs one scan at a time, in memory. Calling it gives the result and a report.

    `model` is a weights file of the workflow; by default, the weights that come with mrmend.
    `only` names the artifacts to repair; by default, spikes, ghosting and noise.

    >>> repaired, report = Corrector(only=["noise"])(read_scan("scan.nii.gz"))
    """

    def __init__(self, model: StrPath | None = None, only: Iterable[str] | None = None) -> None:
        path = Path(model or SHIPPED)
        self.repairs = tuple(choose(0, {}, only)) if only else DEFAULT_REPAIRS
        self.network, self.about = load_network(path), read_tensors(path, "weights")[1]
        name, is_mend = self.about["architecture"]["network"], isinstance(self.network, Mend)
        if only and not is_mend:
            raise MrmendError(f"--only needs Mend's weights: '{name}' cannot tell artifacts apart.")
        self.mend = prepared(self.network) if is_mend else load_shipped()
        self.instead = None if is_mend else partial(fixed_grid.predict, self.network, self.about)
        self.identity = {"file": path.name, "network": name, "sha256": sha256(path)}

    def __call__(self, scan: Volume) -> tuple[Volume, Record]:
        """The repaired scan, and a report of its `artifacts` and `verdict`."""
        fixed_grid.check_fit(self.about, scan.to_ras(), any_grid=not self.instead)
        repaired, report = repair_scan(scan, self.mend, self.repairs, self.instead)
        return repaired, {"verdict": verdict.of(report["artifacts"], report["changed"])} | report
