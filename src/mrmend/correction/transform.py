"""mrmend's repairs as a TorchIO transform."""

from collections.abc import Iterable
from typing import Any

import torch
import torchio

from mrmend.correction.corrector import Corrector
from mrmend.scans.io import usable
from mrmend.scans.volume import Volume


class Repair(torchio.IntensityTransform):
    """Repairs each channel of a subject's scalar images on its own grid. Label maps are left alone.

    The arguments are those of `Corrector`, and then TorchIO's. Each image gets the list of its
    channels' reports as `image["mrmend"]`.

    >>> transform = torchio.Compose([Repair(), torchio.ZNormalization()])
    """

    def __init__(
        self,
        only: Iterable[str] | None = None,
        force: Iterable[str] | None = None,
        device: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.corrector = Corrector(None, only, force, device)
        self.only, self.force, self.device = self.corrector.repairs, self.corrector.forced, device
        self.args_names = ["only", "force", "device"]

    def apply_transform(self, subject: torchio.Subject) -> torchio.Subject:
        for name, image in self.get_images_dict(subject).items():
            scans = (Volume(channel.float().numpy().copy(), image.affine) for channel in image.data)
            results, reports = zip(*(self.corrector(usable(s, name)) for s in scans), strict=True)
            image.set_data(torch.stack([torch.from_numpy(r.voxels.copy()) for r in results]))
            image["mrmend"] = list(reports)
        return subject
