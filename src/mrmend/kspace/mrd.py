"""Cartesian ISMRMRD files."""

from collections.abc import Iterator
from functools import partial
from xml.etree import ElementTree

import h5py
import numpy as np

from mrmend.core.errors import MrmendError
from mrmend.kspace import readouts
from mrmend.kspace.grid import Grid
from mrmend.kspace.raw import check_size
from mrmend.kspace.readouts import Encoding, Readouts

# Flags, counted from 1. The last are navigators, phase correction, feedback, dummies, coil
# correction and phase stabilisation.
_NOISE, _CALIBRATION, _ALSO_IMAGING, _REVERSED = 19, 20, 21, 22
_NO_IMAGE = (23, 24, 26, 27, 28, 29, 30, 31)
_SERIES = ("contrast", "phase", "repetition", "set")
_BLOCK = 512  # Acquisitions that are read at once.


class Header:
    """One of the header's encodings. Sizes are along the readout, then the phase encodings."""

    def __init__(self, xml: bytes | np.ndarray, number: int = 0) -> None:
        self.root, self.number = ElementTree.fromstring(np.ravel(xml)[0]), number
        self.matrix = [int(size) or 1 for size in self._sizes("encodedSpace/matrixSize")]
        self.field_mm = self._sizes("encodedSpace/fieldOfView_mm")

    def encoding(self) -> Encoding:
        trajectory = self._text("trajectory") or "cartesian"
        if trajectory.lower() != "cartesian":
            raise MrmendError(f"it is non-Cartesian ({trajectory}), which is not supported")
        if any(float(each.text or 0) > 1 for each in self.root.iterfind(".//{*}multiband_factor")):
            raise MrmendError("its slices were excited together, which is not supported")
        vendor = self.root.findtext("{*}acquisitionSystemInformation/{*}systemVendor") or ""
        mode = self._text("parallelImaging/calibrationMode")
        return Encoding(self.matrix, self._grid(), mode, "siemens" in vendor.lower())

    def centre(self, step: int) -> int:
        """The index of the central line of a phase encoding."""
        text = self._text(f"encodingLimits/kspace_encoding_step_{step}/center")
        return int(text or 0) or self.matrix[step] // 2

    def _grid(self) -> Grid:
        fields, counts = (self._sizes(f"reconSpace/{k}") for k in ("fieldOfView_mm", "matrixSize"))
        encoded = np.where(self.field_mm > 0, self.field_mm / self.matrix, 1)
        spacing = np.where(fields * counts > 0, fields / counts.clip(min=1), encoded)
        shape = np.where(fields > 0, fields / spacing, counts).round().astype(int).tolist()
        for sides in (shape, (self.matrix * encoded / spacing).astype(int).tolist()):
            check_size(sides)
        return Grid(tuple(encoded.tolist()), tuple(spacing.tolist()), tuple(shape))

    def _text(self, path: str) -> str:
        steps = "/".join(f"{{*}}{step}" for step in path.split("/"))
        encodings = self.root.findall("{*}encoding")[self.number :]
        return (encodings[0].findtext(steps) or "").strip() if encodings else ""

    def _sizes(self, path: str) -> np.ndarray:
        return np.array([float(self._text(f"{path}/{axis}") or 0) for axis in "xyz"])


def read(group: h5py.Group) -> Readouts:
    """The image is that of the first encoding. Another may calibrate it, in the same field."""
    xml, heads = group["xml"][()], group["data"].fields("head")[()]
    header, counters, spaces = Header(xml), heads["idx"], heads["encoding_space_ref"]

    def flagged(*flags: int) -> np.ndarray:
        return np.asarray(heads["flags"] & sum(1 << (flag - 1) for flag in flags) != 0)

    alike = [
        number
        for number in np.unique(spaces).tolist()
        if np.allclose(Header(xml, number).field_mm[:2], header.field_mm[:2], rtol=0.01)
    ]
    kinds = {
        readouts.NOISE: flagged(_NOISE),
        readouts.OTHER: flagged(*_NO_IMAGE),
        readouts.CALIBRATION: flagged(_CALIBRATION)
        & ~flagged(_ALSO_IMAGING)
        & np.isin(spaces, alike),
        readouts.IMAGE: spaces == 0,
    }
    table = np.zeros(len(heads), readouts.READOUT)
    table["kind"] = np.select(list(kinds.values()), list(kinds), readouts.OTHER)
    table["coils"], table["slice"] = heads["active_channels"], counters["slice"]
    table["series"] = np.column_stack([counters[name] for name in _SERIES])
    table["steps"] = np.column_stack([counters[f"kspace_encode_step_{step}"] for step in (1, 2)])
    table["steps"] -= [header.centre(1), header.centre(2)]
    table["centre"], table["reversed"] = heads["center_sample"], flagged(_REVERSED)
    table["discard"] = np.column_stack([heads["discard_pre"], heads["discard_post"]])
    table["position"] = heads["position"]
    table["axes"] = np.stack([heads[f"{name}_dir"] for name in ("read", "phase", "slice")], 1)
    return Readouts(table, partial(_samples, group["data"], table["coils"]), header.encoding())


def _samples(data: h5py.Dataset, coils: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    for block in np.unique(rows // _BLOCK).tolist():
        values = data.fields("data")[block * _BLOCK : (block + 1) * _BLOCK]
        for row in rows[rows // _BLOCK == block]:
            yield values[row % _BLOCK].view(np.complex64).reshape(coils[row], -1)
