"""Read k-space as `[slices, coils, ky, kx]`, centred, with zeros where nothing was sampled."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path

import h5py
import numpy as np
from scipy import fft, io

from mrmend.core.errors import MrmendError
from mrmend.kspace import mrd
from mrmend.kspace.grid import Grid
from mrmend.kspace.raw import Raw, check_size, from_volume

_CFL_SLICE_AXIS = 13
_SHORTEST_SIDE = 16
_IMAGE_LIKE = 10  # A head's k-space is hundreds of times as concentrated as its image.
_DAMAGE = (OSError, ValueError, KeyError, IndexError, EOFError, SyntaxError, NotImplementedError)


def read_kspace(path: Path) -> Iterator[Raw]:
    """Each echo, repetition and stack of slices in a file of any of the formats, in turn."""
    if not path.exists() and Path(f"{path}.cfl").exists():  # BART names a pair by its stem.
        path = Path(f"{path}.cfl")
    with _reading(path):
        if path.suffix.lower() not in _READERS:
            raise MrmendError(f"its extension is not one of {', '.join(_READERS)}")
        yield from map(_checked, _READERS[path.suffix.lower()](path))


def read_maps(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """Coil maps in a `.npy` file, for k-space of this shape."""
    with _reading(path):
        maps = next(_npy(path)).kspace
        if maps.shape != shape:
            raise MrmendError(f"its shape is {maps.shape}, and that of the k-space is {shape}")
        if not (all(np.isfinite(one).all() for one in maps) and maps.any()):
            raise MrmendError("its maps are empty, or not finite")
    return maps


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        if not path.is_file():
            raise MrmendError("there is no such file")
        yield
    except MrmendError as error:
        raise MrmendError(f"Cannot use '{path}': {error}.") from error
    except (*_DAMAGE, io.matlab.MatReadError) as error:
        raise MrmendError(f"Cannot use '{path}': it is damaged or truncated ({error}).") from error


def _npy(path: Path) -> Iterator[Raw]:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    if not 2 <= array.ndim <= 4:
        raise MrmendError(f"its shape is {array.shape}, not [slices, coils, ky, kx]")
    check_size(array.shape)
    yield Raw(array[(None,) * (4 - array.ndim)])


def _mat(path: Path) -> Iterator[Raw]:
    """MATLAB's order is `[ky, kx, coils, slices]`. From version 7.3, the file is HDF5."""
    if h5py.is_hdf5(path):
        with h5py.File(path, "r") as file:
            shapes = {k: v.shape[::-1] for k, v in file.items() if isinstance(v, h5py.Dataset)}
            array = file[_variable(shapes)][()].T
        if array.dtype.names:
            array = (array["real"] + 1j * array["imag"]).astype(np.complex64)
    else:
        name = _variable({name: shape for name, shape, _ in io.whosmat(path)})
        array = io.loadmat(path, variable_names=[name])[name]
    yield Raw(array[(...,) + (None,) * (4 - array.ndim)].transpose(3, 2, 0, 1))


def _variable(shapes: dict[str, tuple[int, ...]]) -> str:
    arrays = [name for name, shape in shapes.items() if sum(n > 1 for n in shape) > 1]
    named = [name for name in ("kspace", "data") if name in arrays]
    if not named and len(arrays) != 1:
        raise MrmendError(f"it must hold one array, or one named `kspace`, not {arrays}")
    if len(shape := shapes[name := (named or arrays)[0]]) > 4:
        raise MrmendError(f"its shape is {shape}, not [ky, kx, coils, slices]")
    check_size(shape)
    return name


def _cfl(path: Path) -> Iterator[Raw]:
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
        yield Raw(array.squeeze(2 + max(axis for axis in range(3) if shape[axis] == 1)))
    elif len(array) > 1:
        raise MrmendError("it has several 3D slabs")
    else:
        yield from_volume(array[0], Grid())


def _hdf5(path: Path) -> Iterator[Raw]:
    with h5py.File(path, "r") as file:
        groups = (each for each in file.values() if isinstance(each, h5py.Group))
        if "kspace" in file:
            yield _fastmri(file)
        elif group := next((each for each in groups if "data" in each and "xml" in each), None):
            yield from mrd.read(group).scans()
        else:
            raise MrmendError("it is neither fastMRI (with `kspace`) nor ISMRMRD (with `xml`)")


def _twix(path: Path) -> Iterator[Raw]:
    from mrmend.kspace import twix  # It loads matplotlib.

    return twix.read(path).scans()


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
    grid = mrd.Header(file["ismrmrd_header"][()]).encoding().grid
    return Raw(array, grid.with_slices(grid.spacing[2]))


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
    strongest = max(kspace, key=lambda one: np.abs(one).max()) / size.max()
    if _concentration(fft.ifft2(strongest)) > _IMAGE_LIKE * _concentration(strongest):
        raise MrmendError("it holds coil images, and not k-space: take their centred FFT first")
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


def _concentration(coils: np.ndarray) -> float:
    """1 if all power is in one sample, and 1 / n if it is spread evenly over n."""
    power = np.square(np.abs(coils), dtype=np.float64).sum(0)
    return float(np.square(power / power.sum()).sum())


_READERS: dict[str, Callable[[Path], Iterator[Raw]]]
_READERS = dict.fromkeys((".h5", ".hdf5", ".mrd"), _hdf5)
_READERS |= {".dat": _twix, ".cfl": _cfl, ".hdr": _cfl, ".npy": _npy, ".mat": _mat}
