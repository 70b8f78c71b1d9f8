"""One acquisition: the head, then the scanner, in complex numbers, and then the file."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from torch import Tensor

from mrmend.artifacts import anisotropy, blur, gamma
from mrmend.artifacts.scanner import afterwards, coils, faults, motion
from mrmend.artifacts.scanner.scene import Protocol, Scene, phase_field
from mrmend.artifacts.settings import SCANNER
from mrmend.core.files import Record
from mrmend.core.geometry import Spacing
from mrmend.core.shears import Shear

Form = tuple[Callable[..., Record], Callable[..., Tensor]]


def _torchios(module: Any) -> Form:
    return module.draw, lambda image, scene, **given: module.apply(image, scene.spacing, **given)


# Each in the order in which it happens.
_HEAD: dict[str, Form] = {"anisotropy": _torchios(anisotropy), "gamma": _torchios(gamma)}
_SCANNER: dict[str, Form] = {
    "motion": (motion.draw, motion.apply),
    "bias": (coils.draw_shading, coils.apply_shading),
    "wrap": (faults.draw_wrap, faults.apply_wrap),
    "spike": (faults.draw_spikes, faults.apply_spikes),
    "blur": _torchios(blur),
    "noise": (faults.draw_noise, faults.apply_noise),
    "ghosting": (faults.draw_ghosting, faults.apply_ghosting),
    "zipper": (faults.draw_zipper, faults.apply_zipper),
    "partial_fourier": (faults.draw_partial_fourier, faults.apply_partial_fourier),
    "interpolation": (faults.draw_interpolation, faults.apply_interpolation),
}
_FILE: dict[str, Form] = {
    "zeroed_air": (afterwards.draw_zeroed_air, afterwards.apply_zeroed_air),
    "defacing": (afterwards.draw_defacing, afterwards.apply_defacing),
    "stripping": (afterwards.draw_stripping, afterwards.apply_stripping),
    "resampling": (afterwards.draw_resampling, afterwards.apply_resampling),
    "integers": (afterwards.draw_integers, afterwards.apply_integers),
}
FORMS = _HEAD | _SCANNER | _FILE
_IN_THE_SLAB = {"motion", "wrap", "ghosting", "zipper", "partial_fourier"}  # These have an axis.
_ROOM_MM = 8.0  # Around the volume, for the head to move into.


def draw(name: str, random: np.random.Generator, protocol: Record, **strengths: Any) -> Record:
    """One artifact's record. All those of one scan have the same `protocol`."""
    drawn = FORMS[name][0](random, **SCANNER[name] | strengths)
    return {"name": name, "style": "scanner", "protocol": protocol, **drawn}


def acquire(
    head: Tensor, spacing: Spacing, records: list[Record], brain: Tensor | None = None
) -> Tensor:
    """The magnitude image of a RAS `head`, `[x, y, z]`, with the artifacts of these records."""
    scene = Scene(head, spacing, Protocol(**records[0]["protocol"]), brain)
    protocol, names = scene.protocol, {record["name"] for record in records}

    def through(forms: Iterable[str], image: Tensor) -> Tensor:
        for record in (record for name in forms for record in records if record["name"] == name):
            image = FORMS[record["name"]][1](image, scene, **parameters_of(record))
        return image

    image = through(_HEAD, head)
    if names & set(_SCANNER):
        image = image * phase_field(image, protocol.seed)
        if names & _IN_THE_SLAB:
            direction, room = np.divide(protocol.direction, spacing), np.divide(_ROOM_MM, spacing)
            slab = Shear(image.shape, protocol.axis, direction.tolist(), room.tolist())
            image = slab.undo(through(_SCANNER, slab.apply(image))).abs()
        else:
            image = through(_SCANNER, image).abs()
    return through(_FILE, image)


def parameters_of(record: Record) -> Record:
    """A record without what it shares with the others of its scan."""
    return {k: v for k, v in record.items() if k not in ("name", "style", "protocol", "phase")}
