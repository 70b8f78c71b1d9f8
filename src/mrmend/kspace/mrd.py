"""Cartesian ISMRMRD files: sort their acquisitions into k-space."""

import logging
from xml.etree import ElementTree

import h5py
import numpy as np

from mrmend.core.errors import MrmendError
from mrmend.kspace.raw import Raw, check_size, from_volume

logger = logging.getLogger(__name__)

# Flags, counted from 1: noise, navigators, phase correction, feedback, dummies, coil correction.
_NOT_IMAGING = sum(1 << (flag - 1) for flag in (19, 23, 24, 26, 27, 28, 29))
_REVERSED = 1 << 21
_SERIES = ("contrast", "phase", "repetition", "set")


class Header:
    """The header's first encoding. Sizes are along the readout, then the phase encodings."""

    def __init__(self, xml: bytes | np.ndarray) -> None:
        self.root = ElementTree.fromstring(np.ravel(xml)[0])
        trajectory = self._text("trajectory") or "cartesian"
        if trajectory.lower() != "cartesian":
            raise MrmendError(f"it is non-Cartesian ({trajectory}), which is not supported")
        self.matrix = [int(self._number(f"encodedSpace/matrixSize/{a}", 1)) for a in "xyz"]
        x, y, z = (
            self._number(f"encodedSpace/fieldOfView_mm/{axis}", count) / count
            for axis, count in zip("xyz", self.matrix, strict=True)
        )
        self.spacing = (x, y, z)
        self.shown = tuple(
            round(self._number(f"reconSpace/fieldOfView_mm/{axis}", 1e6) / size)
            for axis, size in zip("xyz" if self.matrix[2] > 1 else "xy", self.spacing, strict=False)
        )

    def centre(self, step: int) -> int:
        """The index of the central line of a phase encoding."""
        text = self._text(f"encodingLimits/kspace_encoding_step_{step}/center")
        return int(text) if text and int(text) else self.matrix[step] // 2

    def _text(self, path: str) -> str:
        steps = "/".join(f"{{*}}{step}" for step in f"encoding/{path}".split("/"))
        return (self.root.findtext(steps) or "").strip()

    def _number(self, path: str, default: float) -> float:
        return float(self._text(path) or 0) or default


def read(group: h5py.Group) -> Raw:
    """Averages are merged. Of several contrasts, phases, repetitions or sets, one is read."""
    header, heads = Header(group["xml"][()]), group["data"].fields("head")[()]
    wanted = (heads["flags"] & _NOT_IMAGING == 0) & (heads["encoding_space_ref"] == 0)
    if not wanted.any():
        raise MrmendError("it has no imaging acquisitions")
    for name in _SERIES:
        values = heads["idx"][name]
        if len(set(values[wanted].tolist())) > 1:
            logger.warning("The file has more than one %s. Only the first is read.", name)
            wanted &= values == values[wanted].min()
    slices = np.unique(heads["idx"]["slice"][wanted])
    coils, (columns, rows, planes) = int(heads["active_channels"][wanted].max()), header.matrix
    check_size((len(slices), coils, columns, rows, planes))
    kspace = np.zeros((len(slices), coils, columns, rows, planes), np.complex64)
    counts = np.zeros((len(slices), 1, 1, rows, planes), np.float32)
    for head, values in zip(heads[wanted], group["data"].fields("data")[()][wanted], strict=True):
        line = values.view(np.complex64).reshape(coils, -1)
        line = line[:, ::-1] if int(head["flags"]) & _REVERSED else line
        whole = line.shape[1] == columns or not head["center_sample"]
        start = (
            (columns - line.shape[1]) // 2 if whole else columns // 2 - int(head["center_sample"])
        )
        kept = range(
            max(0, start + int(head["discard_pre"])),
            min(columns, start + line.shape[1] - int(head["discard_post"])),
        )
        row, plane = (
            int(head["idx"][f"kspace_encode_step_{step}"]) - header.centre(step) + size // 2
            for step, size in ((1, rows), (2, planes))
        )
        if 0 <= row < rows and 0 <= plane < planes:
            index = int(np.searchsorted(slices, head["idx"]["slice"]))
            kspace[index, :, kept.start : kept.stop, row, plane] += line[
                :, kept.start - start : kept.stop - start
            ]
            counts[index, 0, 0, row, plane] += 1
    kspace /= np.maximum(counts, 1)
    if planes == 1:
        (x, y, z), (wide, high) = header.spacing, header.shown
        return Raw(kspace[..., 0].swapaxes(2, 3), (y, x, z), (high, wide))
    if len(slices) > 1:
        raise MrmendError("it has several 3D slabs")
    return from_volume(kspace[0], header.spacing, header.shown)
