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
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from mrmend.core.errors import MrmendError, UnusableScanError
from mrmend.core.files import StrPath, atomic
from mrmend.core.geometry import contiguous
from mrmend.scans.formats import DANGLING_LINK, PAIR_SUFFIX, VOLUME_FORMATS, VOLUME_SUFFIX, stem
from mrmend.scans.volume import Volume

logger = logging.getLogger(__name__)
# nibabel prints each oddity of a header; those that matter become errors here.
logging.getLogger("nibabel.global").setLevel(logging.CRITICAL)

MAX_VOXELS = 2**28
MIN_SLICES = 8
NIFTI_SUFFIX = re.compile(r"\.(nii|nii\.gz|NII|NII\.GZ)$")
_TRAILER_BYTES = 2**20
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns.
_DAMAGE: tuple[Any, ...] = (
    ImageFileError,
    HeaderDataError,
    EOFError,
    OSError,
    ValueError,
    KeyError,
    IsalError,  # Its type stub does not call it an exception, hence the Any.
)


def read_volume(path: StrPath) -> Volume:
    """Read a volume as float32, whatever its values. Its header is checked before its voxels."""
    try:
        with _opened(Path(path)) as image, np.errstate(over="ignore", invalid="ignore"):
            shape = checked_shape(image.shape)
            affine = _checked_affine(image, shape)
            if image.get_data_dtype().kind not in "iuf":
                raise UnusableScanError("its voxels are complex or RGB, not intensities")
            voxels = image.get_fdata(dtype=np.float32, caching="unchanged")
    except PermissionError:
        raise UnusableScanError("there is no permission to read it") from None
    except _DAMAGE as error:
        cut_short = isinstance(error, EOFError) or str(error).startswith("Expected")
        cause = "truncated" if cut_short else "damaged, truncated or not what its extension says"
        raise UnusableScanError(f"the file is {cause}") from error
    return Volume(voxels.reshape(shape), affine)


def read_scan(path: StrPath, name: str | None = None) -> Volume:
    """Read a user's scan. Non-finite voxels become background, and a blank image is refused."""
    scan = read_volume(path)
    finite = np.isfinite(scan.voxels)
    if not finite.any():
        raise UnusableScanError("every voxel is NaN or infinite")
    if not finite.all():
        count = finite.size - np.count_nonzero(finite)
        logger.warning("%s: %d NaN or infinite voxels are background now", name or path, count)
        scan.voxels[~finite] = np.percentile(scan.voxels[finite], 2, method="lower")
    if scan.voxels.min() == scan.voxels.max():
        value = scan.voxels.flat[0]
        raise UnusableScanError(f"the image is blank: all voxels are {value or 'zero'}")
    return scan


def write_volume(path: StrPath, volume: Volume) -> None:
    """Write NIfTI-1 atomically, under a fresh header that holds the grid and nothing else."""
    voxels = volume.voxels.astype(np.uint8) if volume.voxels.dtype == bool else volume.voxels
    image = nibabel.Nifti1Image(contiguous(voxels.T).T, volume.affine)
    image.set_qform(volume.affine, code="scanner")
    image.set_sform(volume.affine, code="scanner")
    image.header.set_xyzt_units("mm")
    with atomic(path) as partial, partial.open("wb") as file:
        if _is_packed(partial):  # With no name or time inside, equal volumes give equal files.
            with igzip.IGzipFile("", "wb", 1, file, mtime=0) as packed:
                image.to_stream(packed)
        else:
            image.to_stream(file)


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
def _opened(path: Path) -> Iterator[Any]:
    if path.is_symlink() and not path.exists():
        raise UnusableScanError(DANGLING_LINK)
    if not path.is_file():
        raise UnusableScanError("there is no such file")
    if not VOLUME_SUFFIX.search(path.name):
        raise UnusableScanError(f"its extension is not that of {VOLUME_FORMATS}")
    if path.stat().st_size == 0:
        raise UnusableScanError("the file is empty")
    files = {"image": path}
    kinds: list[Any] = [nibabel.Nifti1Image, nibabel.Nifti2Image]
    if path.suffix.lower() in (".mgz", ".mgh"):
        kinds = [nibabel.MGHImage]
    elif PAIR_SUFFIX.search(path.name):
        files, kinds = _pair(path), [nibabel.Nifti1Pair, nibabel.Nifti2Pair]
    # nibabel.load would guess the case of the extension, and miss `scan.Nii.Gz`.
    with ExitStack() as stack:
        streams = {
            role: stack.enter_context(igzip.open(file) if _is_packed(file) else file.open("rb"))
            for role, file in files.items()
        }
        start = streams.get("header", streams["image"]).read(540)
        fits = [
            k for k in kinds if k is nibabel.MGHImage or k.header_class.may_contain_header(start)
        ]
        if not fits and nibabel.AnalyzeHeader.may_contain_header(start):
            raise UnusableScanError("it is in Analyze format, whose header has no orientation")
        if not fits:
            raise ImageFileError
        holders = {role: nibabel.FileHolder(fileobj=s) for role, s in streams.items()}
        yield fits[0].from_file_map(holders, mmap=False)
        streams["image"].read(_TRAILER_BYTES)  # gzip checks its checksum only at the very end.


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() in (".gz", ".mgz")


def _pair(path: Path) -> dict[str, Path]:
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


def _checked_affine(image: Any, shape: tuple[int, ...]) -> np.ndarray:
    header, affine = image.header, np.array(image.affine, dtype=np.float64)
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
