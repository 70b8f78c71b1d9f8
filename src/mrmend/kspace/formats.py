"""Read k-space as `[slices, coils, ky, kx]`, centred, with zeros where nothing was sampled."""

import math
from collections.abc import Callable
from functools import reduce
from pathlib import Path

import h5py
import numpy as np
from scipy import io

from mrmend.core.errors import MrmendError
from mrmend.kspace import mrd
from mrmend.kspace.raw import Raw, check_size, from_volume

_CFL_SLICE_AXIS = 13
_SHORTEST_SIDE = 16
_DAMAGE = (OSError, ValueError, KeyError, IndexError, EOFError, SyntaxError, NotImplementedError)


def read_kspace(path: Path) -> Raw:
    """Read any of the formats, as centred `[slices, coils, ky, kx]`."""
    if not path.exists() and Path(f"{path}.cfl").exists():  # BART names a pair by its stem.
        path = Path(f"{path}.cfl")
    try:
        if not path.is_file():
            raise MrmendError("there is no such file")
        if path.suffix.lower() not in _READERS:
            raise MrmendError(f"its extension is not one of {', '.join(_READERS)}")
        return _checked(_READERS[path.suffix.lower()](path))
    except MrmendError as error:
        raise MrmendError(f"Cannot use '{path}': {error}.") from error
    except (*_DAMAGE, io.matlab.MatReadError) as error:
        raise MrmendError(f"Cannot use '{path}': it is damaged or truncated ({error}).") from error


def _npy(path: Path) -> Raw:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    if not 2 <= array.ndim <= 4:
        raise MrmendError(f"its shape is {array.shape}, not [slices, coils, ky, kx]")
    check_size(array.shape)
    return Raw(array[(None,) * (4 - array.ndim)])


def _mat(path: Path) -> Raw:
    """MATLAB's order is `[ky, kx, coils, slices]`."""
    arrays = {name: shape for name, shape, _ in io.whosmat(path) if sum(n > 1 for n in shape) > 1}
    name = next((name for name in ("kspace", "data") if name in arrays), None)
    if not name and len(arrays) != 1:
        raise MrmendError(f"it must hold one array, or one named `kspace`, not {list(arrays)}")
    name = name or next(iter(arrays))
    check_size(arrays[name])
    array = io.loadmat(path, variable_names=[name])[name]
    return Raw(array[(...,) + (None,) * (4 - array.ndim)].transpose(3, 2, 0, 1))


def _cfl(path: Path) -> Raw:
    """BART's order is `[x, y, z, coils, ...]`, with slices on axis 13."""
    header, values = path.with_suffix(".hdr"), path.with_suffix(".cfl")
    if not (header.exists() and values.exists()):
        raise MrmendError("a .cfl file and its .hdr file are needed side by side")
    lines = [line.strip() for line in header.read_text().splitlines()]
    sizes = [int(word) for word in lines[lines.index("# Dimensions") + 1].split()]
    sizes += [1] * (_CFL_SLICE_AXIS + 1 - len(sizes))
    check_size(sizes)
    shape = (*sizes[:4], sizes[_CFL_SLICE_AXIS])
    if math.prod(shape) != math.prod(sizes):
        raise MrmendError(f"it has echoes, frames or other extra dimensions: {sizes}")
    array = np.memmap(values, np.complex64, "r", shape=shape, order="F").transpose(4, 3, 0, 1, 2)
    if 1 in shape[:3]:
        return Raw(array.squeeze(2 + max(axis for axis in range(3) if shape[axis] == 1)))
    if len(array) > 1:
        raise MrmendError("it has several 3D slabs")
    return from_volume(array[0])


def _hdf5(path: Path) -> Raw:
    with h5py.File(path, "r") as file:
        if "kspace" in file:
            return _fastmri(file)
        groups = [group for group in file.values() if isinstance(group, h5py.Group)]
        for group in groups:
            if "data" in group and "xml" in group:
                return mrd.read(group)
    raise MrmendError("it is neither fastMRI (with `kspace`) nor ISMRMRD (with `data` and `xml`)")


def _fastmri(file: h5py.File) -> Raw:
    if file["kspace"].ndim not in (3, 4):
        raise MrmendError(f"its `kspace` has the shape {file['kspace'].shape}")
    check_size(file["kspace"].shape)
    array = file["kspace"][()]
    array = array[:, None] if array.ndim == 3 else array
    if "mask" in file and file["mask"].shape in (array.shape[-1:], array.shape[-2:]):
        array = array * (file["mask"][()] != 0)
    if "ismrmrd_header" not in file:
        return Raw(array)
    header = mrd.Header(file["ismrmrd_header"][()])
    return Raw(array, header.spacing, header.shown)


def _checked(raw: Raw) -> Raw:
    kspace = raw.kspace
    if kspace.dtype.kind != "c":
        raise MrmendError(f"its values are {kspace.dtype}, and k-space is complex")
    if min(kspace.shape[2:]) < _SHORTEST_SIDE or not kspace.size:
        raise MrmendError(f"its shape {kspace.shape} cannot be [slices, coils, ky, kx]")
    size = reduce(np.maximum, (np.abs(one).max(axis=0) for one in kspace))
    if not np.isfinite(size).all():
        raise MrmendError("some samples are NaN or infinite")
    if not size.any():
        raise MrmendError("every sample is zero")
    for profile in (size.max(axis=0), size.max(axis=1)):
        middle = profile[len(profile) // 4 : -len(profile) // 4]
        if profile.min() > 0.5 * profile.max():
            raise MrmendError(
                "it does not fall off from a centre, so it is non-Cartesian or not k-space, "
                "and only Cartesian k-space is supported"
            )
        if middle.max() < 0.2 * profile.max():
            raise MrmendError("its peak is not in the middle: centre it with fftshift")
    return raw


_READERS: dict[str, Callable[[Path], Raw]] = dict.fromkeys((".h5", ".hdf5", ".mrd"), _hdf5)
_READERS |= {".cfl": _cfl, ".hdr": _cfl, ".npy": _npy, ".mat": _mat}
