"""Sort DICOM files into series, check that each is whole, and convert it with dcm2niix.

Headers hold personal data. Only the fields of `Slice` and the facts of the acquisition are read,
and neither pydicom's messages nor dcm2niix's, which may quote a header, are ever shown.

The limits were set by hand.
"""

import errno
import json
import logging
import os
import re
import shutil
import subprocess
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import dcm2niix
import numpy as np
import pydicom

from mrmend.core.errors import PassingError, UnusableScanError
from mrmend.core.files import scratch_folder
from mrmend.core.inputs import File, copy_out, opened
from mrmend.scans.formats import NOT_FETCHED, POINTERS
from mrmend.scans.io import checked_shape, read_scan
from mrmend.scans.sidecars import acquisition_facts
from mrmend.scans.volume import Volume

logging.getLogger("pydicom").propagate = False
warnings.filterwarnings("ignore", module="pydicom")

_NOT_MAGNITUDE = {"P", "PHASE", "R", "REAL", "I", "IMAGINARY"}
_SLICE_COUNT_TAGS = ((0x2001, 0x1018), (0x0021, 0x104F))  # Philips's and GE's.
_SIDE_OUTPUT = re.compile(r"_(ph|real|imaginary|ROI\d*|ADC|MoCo)")
_UNEVEN_MM = 0.1  # Positions that were rounded to two decimals differ by a tenth of this.
_DEEPEST_SLAB_MM = 330  # A series that would be deeper with its first numbers just starts higher.
_WHOLE_HEAD_MM = 160  # A slab this deep can hold a whole head, whatever its first number.
_SECONDS = 600


@dataclass(frozen=True)
class Slice:
    """What is needed from one file. `depths` places its frames along their normal, in mm."""

    file: File
    series: str
    series_number: int | None
    description: str
    patient_id: str
    modality: str
    body_part: str
    field_strength: float | None
    magnitude: bool
    echo: int
    number: int | None
    expected: int
    shape: tuple[int, int, int]
    depths: list[float]


def sort_series(files: list[File]) -> tuple[list[list[Slice]], list[File]]:
    """The series among `files`, and the files that are not DICOM images."""
    series, others = defaultdict(list), []
    for file in files:
        if header := _read_slice(file):
            series[header.series].append(header)
        else:
            others.append(file)
    return list(series.values()), others


def _read_slice(file: File) -> Slice | None:
    with opened(file) as stream:
        if stream.read(32).startswith(POINTERS):
            raise UnusableScanError(NOT_FETCHED)
        stream.seek(0)
        try:
            data = pydicom.dcmread(stream, stop_before_pixels=True, force=True, defer_size=2**26)
            frames = data.get("PerFrameFunctionalGroupsSequence") or []
            counts = [data[tag].value for tag in _SLICE_COUNT_TAGS if tag in data]
            return Slice(
                file=file,
                series=str(data.SeriesInstanceUID),
                series_number=_optional(int, data.get("SeriesNumber")),
                description=str(data.get("SeriesDescription") or data.get("ProtocolName") or ""),
                patient_id=str(data.get("PatientID") or ""),
                modality=str(data.get("Modality") or "MR"),
                body_part=str(data.get("BodyPartExamined") or ""),
                field_strength=_optional(float, data.get("MagneticFieldStrength")),
                magnitude=not _NOT_MAGNITUDE & set(data.get("ImageType") or []),
                echo=_optional(int, data.get("EchoNumbers")) or 1,
                number=_optional(int, data.get("InstanceNumber")),
                expected=next((count for count in counts if isinstance(count, int)), 0),
                shape=(int(data.Rows), int(data.Columns), int(data.get("NumberOfFrames") or 1)),
                depths=_frame_depths(data, frames) if frames else _depths(data, data),
            )
        except Exception as error:  # pydicom meets a damaged header with almost any exception.
            if getattr(error, "errno", None):
                raise
            return None


def _optional(kind: Any, value: Any) -> Any:
    return kind(value) if isinstance(value, int | float) else None


def _depths(position: Any, orientation: Any) -> list[float]:
    if not (position.get("ImagePositionPatient") and orientation.get("ImageOrientationPatient")):
        return []
    across, down = np.array(orientation.ImageOrientationPatient, float).reshape(2, 3)
    return [float(np.cross(across, down) @ np.array(position.ImagePositionPatient, float))]


def _frame_depths(data: Any, frames: Any) -> list[float]:
    """An enhanced file may hold phase images and later echoes beside the ones that we want."""
    shared = (data.get("SharedFunctionalGroupsSequence") or [{}])[0]

    def group(frame: Any, name: str) -> Any:
        return (frame.get(name) or shared.get(name) or [{}])[0]

    by_echo: dict[float, list[float]] = defaultdict(list)
    for frame in frames:
        if (
            group(frame, "MRImageFrameTypeSequence").get("ComplexImageComponent")
            not in _NOT_MAGNITUDE
        ):
            by_echo[group(frame, "MREchoSequence").get("EffectiveEchoTime") or 0] += _depths(
                group(frame, "PlanePositionSequence"), group(frame, "PlaneOrientationSequence")
            )
    return by_echo[min(by_echo, default=0)]


def read_series(
    series: list[Slice], name: str, scratch: Path | None = None, strict: bool = True
) -> Volume:
    """Convert one series, in a folder within `scratch`. See `whole_volume` for `strict`."""
    with scratch_folder(scratch) as folder:
        nifti = _to_nifti(whole_volume(series, strict), folder)
        sidecar = nifti.with_name(f"{re.sub(r'_(Eq|Tilt)_1', '', nifti.stem)}.json")
        # dcm2niix copies texts from the headers as they are, in any encoding.
        fields = json.loads(sidecar.read_text("latin-1"), strict=False) if sidecar.exists() else {}
        return replace(read_scan(nifti, name), acquisition=acquisition_facts(fields))


def whole_volume(series: list[Slice], strict: bool = True) -> list[Slice]:
    """The magnitude images of the first echo, if they are evenly spaced with none missing.

    Up to 0.3.0, some series passed that are uneven or lack their first slices. They still do
    without `strict`, for the cohorts that hold them.
    """
    magnitudes = [image for image in series if image.magnitude]
    if not magnitudes:
        raise UnusableScanError("it is not a magnitude image")
    first_echo = min(image.echo for image in magnitudes)
    slices = [image for image in magnitudes if image.echo == first_echo]
    rows, columns = (max(image.shape[axis] for image in slices) for axis in (0, 1))
    checked_shape((rows, columns, sum(image.shape[2] for image in slices)))
    if not all(image.depths for image in slices):
        raise UnusableScanError("its headers have no orientation or position")
    depths = np.sort([depth for image in slices for depth in image.depths])
    gaps = np.diff(depths)
    if repeats := np.count_nonzero(gaps < 0.01):
        places = len(depths) - repeats
        if len(depths) % places == 0:
            raise UnusableScanError("every slice is repeated: it is a 4D time series, or copied")
        raise UnusableScanError(f"the series has a repeated slice ({repeats} of {len(depths)})")
    steps = gaps / np.median(gaps)
    wide = steps > 1.5
    in_a_row = (wide[:-2] & wide[1:-1] & wide[2:]).any()
    if wide.any() and not in_a_row and np.allclose(steps, steps.round(), atol=0.1):
        lost = round(steps.sum()) - len(gaps)
        raise UnusableScanError(f"the series has a missing slice ({lost} inside the volume)")
    if strict and np.ptp(gaps) > _UNEVEN_MM:
        raise UnusableScanError(
            f"its slices are unevenly spaced, from {gaps.min():.3g} to {gaps.max():.3g} mm apart"
        )
    fewer = len(slices) < max(Counter(image.echo for image in magnitudes).values())
    if slices[0].expected > len(depths) or (
        strict and (fewer or _lacks_its_start(series, slices, float(np.median(gaps))))
    ):
        raise UnusableScanError("the series has a missing slice at one end of the volume")
    return slices


def _lacks_its_start(series: list[Slice], slices: list[Slice], gap_mm: float) -> bool:
    """Instance numbers begin at 1, unless other images of the series or the study came first."""
    count, first = len(slices), min(image.number or 0 for image in series)
    if count == 1 or first <= 1 or slices[0].echo > 1 or slices[0].expected == count:
        return False
    numbers = sorted(image.number or 0 for image in slices)
    stride = max(1, int(np.median(np.diff(numbers))))  # Echoes may be numbered in turn.
    lost = (first - 1) // stride
    if count * gap_mm >= _WHOLE_HEAD_MM and (first % 100 <= 1 or lost == count):
        return False  # A round number, or a second run.
    return lost > 0 and (count + lost) * gap_mm <= _DEEPEST_SLAB_MM


def _to_nifti(slices: list[Slice], scratch: Path) -> Path:
    """The files are copied under names that dcm2niix cannot misread."""
    (scratch / "in").mkdir()
    for index, image in enumerate(slices):
        copy_out(image.file, scratch / "in" / f"{index:05}.dcm")
    options = ["-g", "i", "-b", "y", "-z", "n", "-f", "scan", "-o", ".", "in"]
    try:
        result = subprocess.run(
            [dcm2niix.bin, *options], cwd=scratch, capture_output=True, timeout=_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise PassingError(f"dcm2niix did not finish in {_SECONDS} s") from None
    outputs = main_outputs(list(scratch.glob("scan*.nii")))
    if shutil.disk_usage(scratch).free < 2**20:  # Or the scan would be blamed, and left out.
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(scratch))
    if result.returncode < 0:
        raise PassingError(f"dcm2niix was ended by signal {-result.returncode}")
    if result.returncode or not outputs:
        raise UnusableScanError(
            f"dcm2niix could not convert it (exit status {result.returncode}): "
            "a file may be truncated"
        )
    if len(outputs) > 1:
        raise UnusableScanError(f"dcm2niix split the series into {len(outputs)} different volumes")
    return outputs[0]


def main_outputs(written: list[Path]) -> list[Path]:
    """The lowest echo, without phase images and overlays. Prefer a file with evened-out slices."""
    echoes = {
        path: int(echo[1]) if (echo := re.search(r"_e(\d+)", path.stem)) else 1
        for path in written
        if not _SIDE_OUTPUT.search(path.stem)
    }
    magnitudes = [path for path, echo in echoes.items() if echo == min(echoes.values())]
    return [path for path in magnitudes if "_Eq" in path.stem] or magnitudes
