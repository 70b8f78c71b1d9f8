"""The one reader and the one writer of volumes."""

import logging
import math
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip
from isal.igzip_lib import IsalError
from nibabel.arrayproxy import ArrayProxy
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from mrmend.core.errors import MrmendError, PassingError, UnusableScanError
from mrmend.core.files import StrPath, atomic
from mrmend.core.geometry import contiguous
from mrmend.runtime.memory import check_memory
from mrmend.scans import formats
from mrmend.scans.formats import PAIR_SUFFIX, VOLUME_FORMATS, VOLUME_SUFFIX, stem
from mrmend.scans.listing import NO_PERMISSION, is_pointer, why_unreachable
from mrmend.scans.mark import Mark
from mrmend.scans.volume import Volume

logger = logging.getLogger(__name__)
# nibabel prints each oddity of a header; those that matter become errors here.
logging.getLogger("nibabel.global").setLevel(logging.CRITICAL)

MAX_VOXELS = 2**28
MIN_SLICES = 8
NIFTI_SUFFIX = re.compile(r"\.(nii|nii\.gz|NII|NII\.GZ)$")
_TRAILER_BYTES = 2**20
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns.
_QUATERNION = ("quatern_b", "quatern_c", "quatern_d")
_ROUNDING = 0.02  # Of a quaternion's squared length, if it was written with two decimals.
# All that is kept of a header. Its texts and extensions may name the patient.
_GRID_FIELDS = (
    *("qform_code", *_QUATERNION, "qoffset_x", "qoffset_y", "qoffset_z", "pixdim", "xyzt_units"),
    *("sform_code", "srow_x", "srow_y", "srow_z", "dim_info"),
    *("slice_code", "slice_start", "slice_end", "slice_duration"),
)
_DAMAGE: tuple[Any, ...] = (
    ImageFileError,
    HeaderDataError,
    EOFError,
    OSError,
    ValueError,
    KeyError,
)
_DAMAGE += (IsalError,)  # Its type stub does not call it an exception, hence the Any.


def read_volume(path: StrPath) -> Volume:
    """Read a volume as float32, whatever its values. Its header is checked before its voxels."""
    try:
        with _opened(Path(path)) as (header, data), np.errstate(over="ignore", invalid="ignore"):
            shape, stored = checked_shape(header.get_data_shape()), header.get_data_dtype()
            affine = _checked_affine(header, shape)
            if stored.kind not in "iuf":
                raise UnusableScanError("its voxels are complex or RGB, not intensities")
            check_memory(math.prod(shape) * (stored.itemsize + 6))
            voxels = np.asarray(data, dtype=np.float32).reshape(shape)
    except PermissionError:
        raise PassingError(NO_PERMISSION) from None
    except _DAMAGE as error:
        if getattr(error, "errno", None):  # The system failed, which says nothing of the file.
            raise PassingError(why_unreachable(str(path), error)) from error
        cut_short = isinstance(error, EOFError) or str(error).startswith("Expected")
        cause = "truncated" if cut_short else "damaged, truncated or not what its extension says"
        raise UnusableScanError(f"the file is {cause}") from error
    if not isinstance(header, nibabel.Nifti1Header):
        return Volume(voxels, affine)
    grid = {name: header[name].tolist() for name in _GRID_FIELDS}
    return Volume(voxels, affine, grid, description=header["descrip"].item().decode("latin-1"))


def read_scan(path: StrPath, name: str | None = None) -> Volume:
    """Read a user's scan. Non-finite voxels become background, and a blank image is refused."""
    return usable(read_volume(path), name or str(path))


def usable(scan: Volume, name: str) -> Volume:
    """What `read_scan` does to a volume, in place. `name` is for messages."""
    finite = np.isfinite(scan.voxels)
    if not finite.any():
        raise UnusableScanError("every voxel is NaN or infinite")
    if not finite.all():
        count = finite.size - np.count_nonzero(finite)
        logger.warning("%s: %d NaN or infinite voxels are background now", name, count)
        scan.voxels[~finite] = np.percentile(scan.voxels[finite], 2, method="lower")
    if scan.voxels.min() == scan.voxels.max():
        value = scan.voxels.flat[0]
        raise UnusableScanError(f"the image is blank: all voxels are {value or 'zero'}")
    return scan


def write_volume(path: StrPath, volume: Volume, int16: bool = False) -> None:
    """Write NIfTI-1 atomically, under a header that holds the grid and nothing personal.

    With `int16`, voxels become 16-bit integers, with a scale factor unless they fit as they are.
    """
    voxels = volume.voxels.astype(np.uint8) if volume.voxels.dtype == bool else volume.voxels
    slope = _int16_slope(voxels) if int16 else None
    voxels = (voxels / slope).round().astype(np.int16) if slope else voxels
    image = nibabel.Nifti1Image(contiguous(voxels.T).T, None)
    image.header.set_slope_inter(slope, slope and 0)
    for name, value in volume.header.items():
        image.header[name] = value
    if not volume.header:
        image.header.set_qform(volume.affine, code="scanner")
        image.header.set_sform(volume.affine, code="scanner")
        image.header.set_xyzt_units("mm")
    # Any other description may name a patient.
    image.header["descrip"] = volume.description if Mark.read(volume.description) else ""
    with atomic(path) as partial, partial.open("wb") as file:
        if _is_packed(partial):  # With no name or time inside, equal volumes give equal files.
            with igzip.IGzipFile("", "wb", 1, file, mtime=0) as packed:
                image.to_stream(packed)
        else:
            image.to_stream(file)


def _int16_slope(voxels: np.ndarray) -> float:
    largest, most = float(np.abs(voxels).max()), np.iinfo(np.int16).max
    exact = largest <= most and np.array_equal(voxels, voxels.round())
    return 1.0 if exact else float(np.float32(largest / (most - 1)))


def check_output(output: Path, source: Path) -> None:
    """Refuse, before any work, an output that is not NIfTI or that would replace the input."""
    if not NIFTI_SUFFIX.search(output.name) or output.is_dir():
        raise MrmendError(f"The output must be a .nii or .nii.gz file, but it is '{output}'.")
    if output.exists() and source.exists() and output.samefile(source):
        raise MrmendError(f"The output '{output}' is the input, which is never overwritten.")


def checked_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The three spatial sizes, if a header's shape is that of one 3D scan within the limit."""
    sizes = [int(size) for size in shape]
    text = "×".join(map(str, sizes))
    if math.prod(sizes[:3]) > MAX_VOXELS:
        raise UnusableScanError(
            f"too large: its header claims {text} voxels, and the limit is {MAX_VOXELS:,}"
        )
    if math.prod(sizes[3:]) > 1:
        raise UnusableScanError(f"it is a 4D time series ({text}), not one 3D volume")
    if len(sizes) < 3 or min(sizes[:3]) < MIN_SLICES:
        raise UnusableScanError(f"it is not a 3D volume: {text} has under {MIN_SLICES} slices")
    return tuple(sizes[:3])


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """Gives the header, and the voxels as an array that is read when it is used."""
    size = path.stat().st_size
    if not VOLUME_SUFFIX.search(path.name):
        other = f"its extension is not that of {VOLUME_FORMATS}"
        raise UnusableScanError(formats.unreadable_format(path.name) or other)
    if not path.is_file():
        raise UnusableScanError("it is not a regular file")
    if size == 0:
        raise UnusableScanError("the file is empty")
    if is_pointer(path):
        raise UnusableScanError(formats.NOT_FETCHED)
    files = {"image": path}
    kinds: list[Any] = [nibabel.Nifti1Image, nibabel.Nifti2Image]
    if path.suffix.lower() in (".mgz", ".mgh"):
        kinds = [nibabel.MGHImage]
    elif PAIR_SUFFIX.search(path.name):
        files, kinds = pair_of(path), [nibabel.Nifti1Pair, nibabel.Nifti2Pair]
    # nibabel.load would guess the case of the extension, and miss `scan.Nii.Gz`.
    with ExitStack() as stack:
        streams = {
            role: stack.enter_context(igzip.open(file) if _is_packed(file) else file.open("rb"))
            for role, file in files.items()
        }
        first = streams.get("header", streams["image"])
        start = first.read(540)
        fits = [
            k for k in kinds if k is nibabel.MGHImage or k.header_class.may_contain_header(start)
        ]
        if not fits and nibabel.AnalyzeHeader.may_contain_header(start):
            raise UnusableScanError("it is in Analyze format, whose header has no orientation")
        if not fits:
            raise ImageFileError
        first.seek(0)
        header = fits[0].header_class.from_fileobj(first)
        if isinstance(header, nibabel.Nifti1Header):
            _normalise_quaternion(header)
        yield header, ArrayProxy(streams["image"], header, mmap=False)
        streams["image"].read(_TRAILER_BYTES)  # gzip checks its checksum only at the very end.


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() in (".gz", ".mgz")


def pair_of(path: Path) -> dict[str, Path]:
    """The `header` and the `image` of a volume that has two files, from either of them."""
    halves = {
        role: other
        for role, suffix in (("header", ".hdr"), ("image", ".img"))
        for ending in (suffix, f"{suffix}.gz")
        for spelling in (ending, ending.upper(), ending.title())
        if (other := path.with_name(stem(path.name) + spelling)).exists()
    }
    if len(halves) < 2:
        raise UnusableScanError(f"its {'.img' if 'header' in halves else '.hdr'} file is missing")
    return halves


def _normalise_quaternion(header: Any) -> None:
    """A half turn that was rounded can be a little longer than 1, which nibabel refuses."""
    squared = sum(float(header[name]) ** 2 for name in _QUATERNION)
    if 1 + abs(header.quaternion_threshold) <= squared < 1 + _ROUNDING:
        for name in _QUATERNION:
            header[name] = float(header[name]) / math.sqrt(squared)


def _checked_affine(header: Any, shape: tuple[int, ...]) -> np.ndarray:
    affine = np.array(header.get_best_affine(), dtype=np.float64)
    if isinstance(header, nibabel.Nifti1Header):
        if not (header["sform_code"] or header["qform_code"]):
            raise UnusableScanError("its header has no orientation (qform and sform codes are 0)")
        # Some tools label millimetres as metres, so a unit counts only where the sizes need it.
        if not _fits_a_head(affine, shape):
            affine[:3] *= _MM_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)
    sizes = nibabel.affines.voxel_sizes(affine)
    if not _fits_a_head(affine, shape):
        voxel, extent = ("×".join(f"{v:.3g}" for v in mm) for mm in (sizes, sizes * shape))
        raise UnusableScanError(
            f"its voxel sizes cannot be a head's: {voxel} mm, in a field of view of {extent} mm"
        )
    if not np.isfinite(affine).all() or abs(np.linalg.det(affine[:3, :3] / sizes)) < 0.5:
        raise UnusableScanError("its header has no usable orientation (the affine is degenerate)")
    return affine


def _fits_a_head(affine: np.ndarray, shape: tuple[int, ...]) -> bool:
    sizes = nibabel.affines.voxel_sizes(affine)
    extent = (sizes * shape).max()
    microscopic = sizes.min() < 0.1 or (sizes.max() < 0.5 and extent < 80)
    return bool(not microscopic and sizes.max() <= 20 and extent <= 700)
