"""Sort a scanner's readouts into k-space: one `Raw` for each image that they hold."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mrmend.core.errors import MrmendError
from mrmend.kspace.grid import Grid
from mrmend.kspace.raw import Raw, check_size, from_volume
from mrmend.kspace.stacks import Stack, stacks_of

OTHER, IMAGE, CALIBRATION, NOISE = range(4)
SERIES = ("echo", "phase", "rep", "set")
# `steps` are the phase and the partition, counted from k-space's centre. `axes` are the readout,
# phase and slice directions in LPS. `discard` counts samples at the start and at the end.
READOUT = np.dtype(
    [
        *[("kind", "u1"), ("coils", "i4"), ("slice", "i4"), ("series", "i4", len(SERIES))],
        *[("steps", "i4", 2), ("centre", "i4"), ("discard", "i4", 2), ("reversed", "?")],
        *[("position", "f8", 3), ("axes", "f8", (3, 3))],
    ]
)
_CALIBRATION_SIDE = 32  # More than ESPIRiT takes.
_NOISE_A_COIL, _NOISE_LINES = 10, 512  # The fewest samples for a covariance; the most readouts.


@dataclass(frozen=True)
class Encoding:
    """Sizes are along the readout, the phase and the partitions.

    `calibration` is ISMRMRD's word for the mode, if the file has one. Siemens takes a forward FFT
    to the image, so an inverse FFT's axes are `mirrored`.
    """

    matrix: Sequence[int]
    grid: Grid
    calibration: str
    mirrored: bool


@dataclass(frozen=True)
class Readouts:
    """`table` has a `READOUT` for each. `samples` gives `[coils, samples]` for ascending rows."""

    table: np.ndarray
    samples: Callable[[np.ndarray], Iterable[np.ndarray]]
    encoding: Encoding

    def scans(self) -> Iterator[Raw]:
        """One at a time, so that a file of many needs no more memory than one."""
        table = self.table
        if not (table["kind"] == IMAGE).any():
            raise MrmendError("it has no imaging acquisitions")
        coils = table["coils"] == table["coils"][table["kind"] == IMAGE].max()
        imaging, reference, noise = (
            coils & (table["kind"] == k) for k in (IMAGE, CALIBRATION, NOISE)
        )
        if self.encoding.calibration == "interleaved":  # Together, the repetitions fill k-space.
            reference |= imaging
        elif not self._is_separate(imaging, reference):
            imaging, reference = imaging | reference, np.zeros_like(reference)
        covariance = self._covariance(noise)
        stacks = stacks_of(table[imaging], slabs=self.encoding.matrix[2] > 1)
        images = [
            (number, stack, series)
            for number, stack in enumerate(stacks)
            for series in np.unique(table["series"][imaging & self._of(stack)], axis=0)
        ]
        keys = np.array([(number, *series) for number, _, series in images])
        ranks = [np.unique(column, return_inverse=True)[1] + 1 for column in keys.T]
        named = {
            name: rank
            for name, rank in zip(("stack", *SERIES), ranks, strict=True)
            if rank.max() > 1
        }
        for index, (_, stack, series) in enumerate(images):
            own = (table["series"] == series).all(1) & self._of(stack)
            raw = self._scan(imaging & own, self._calibrating(reference, stack, series), stack)
            labels = {name: int(rank[index]) for name, rank in named.items()}
            yield replace(raw, noise=covariance, labels=labels)

    def _of(self, stack: Stack) -> np.ndarray:
        return np.isin(self.table["slice"], stack.slices)

    def _is_separate(self, imaging: np.ndarray, reference: np.ndarray) -> bool:
        """Calibration lines inside the image's own scan only fill its gaps."""
        if self.encoding.calibration in ("separate", "external"):
            return True
        places = np.column_stack([self.table[key] for key in ("slice", "series", "steps")])
        return not set(map(tuple, places[reference])).isdisjoint(map(tuple, places[imaging]))

    def _calibrating(self, reference: np.ndarray, stack: Stack, series: np.ndarray) -> np.ndarray:
        """The series' own calibration, or else the first. Interleaved ones are all merged."""
        reference, counters = reference & self._of(stack), self.table["series"]
        for index, name in enumerate(SERIES):
            values = counters[reference, index]
            if len(values) and (name, self.encoding.calibration) != ("rep", "interleaved"):
                wanted = series[index] if series[index] in values else values.min()
                reference = reference & (counters[:, index] == wanted)
        return reference

    def _scan(self, imaging: np.ndarray, reference: np.ndarray, stack: Stack) -> Raw:
        (columns, *sides), grid = self.encoding.matrix, self.encoding.grid
        volume, calibration = sides[1] > 1, None
        # Some headers count only the lines that partial Fourier measured.
        reach = 2 * np.abs(self.table["steps"][imaging]).max(0) * [1, volume]
        matrix = (columns, *np.where(reach > np.add(sides, 2), reach, sides).tolist())
        x, y, z = np.multiply(grid.encoded_mm, self.encoding.matrix) / matrix
        check_size((len(stack.slices), self.table["coils"][imaging].max().item(), *matrix))
        kspace = self._sorted(imaging, stack, matrix, np.zeros(2, int))
        if reference.any():  # It may count its lines from elsewhere. A shift changes no coil map.
            steps, side = self.table["steps"][reference], _CALIBRATION_SIDE
            middle = (steps.min(0) + steps.max(0) + 1) // 2
            shape = (columns, side, side) if volume else (side, side, 1)
            calibration = self._sorted(reference, stack, shape, middle)
        signs = np.where([True, True, volume], 1 - 2 * self.encoding.mirrored, 1)[:, None]
        axes = None if stack.axes is None else stack.axes * signs
        grid = replace(grid, encoded_mm=(x, y, z), axes=axes, centre=stack.centre)
        if volume:
            return from_volume(kspace[0], grid, None if calibration is None else calibration[0])
        grid = grid.with_slices(stack.apart_mm or grid.spacing[2]).transposed(1, 0, 2)
        calibration = None if calibration is None else calibration[..., 0].swapaxes(2, 3)
        return Raw(kspace[..., 0].swapaxes(2, 3), grid, calibration)

    def _sorted(
        self, chosen: np.ndarray, stack: Stack, matrix: Sequence[int], middle: np.ndarray
    ) -> np.ndarray:
        """`[slices, coils, *matrix]`, with the averages merged."""
        (columns, rows, planes), heads = matrix, self.table[chosen]
        # A readout lies along the last axis in memory, where it is quick to write.
        kspace = np.zeros((len(stack.slices), rows, planes, heads["coils"][0], columns), "c8")
        counts = np.zeros((*kspace.shape[:3], 1, 1), np.float32)
        places = (heads["steps"] - middle) * [1, planes > 1] + [rows // 2, planes // 2]
        lines = self.samples(np.flatnonzero(chosen))
        for head, (row, plane), line in zip(heads, places.tolist(), lines, strict=True):
            if not (0 <= row < rows and 0 <= plane < planes):
                continue
            length, centre, (before, after) = line.shape[1], int(head["centre"]), head["discard"]
            centre = centre if centre and length != columns else length // 2
            if head["reversed"]:
                line, before, after = line[:, ::-1], after, before
            start = columns // 2 - centre
            first, stop = max(0, start + before), min(columns, start + length - after)
            index = stack.slices.index(head["slice"]), row, plane
            kspace[index][:, first:stop] += line[:, first - start : stop - start]
            counts[index] += 1
        kspace /= np.maximum(counts, 1)
        return kspace.transpose(0, 3, 4, 1, 2)

    def _covariance(self, noise: np.ndarray) -> np.ndarray | None:
        lines = list(self.samples(np.flatnonzero(noise)[:_NOISE_LINES]))
        samples = np.hstack(lines, dtype=np.complex128) if lines else np.zeros((1, 0))
        usable = samples.shape[1] >= _NOISE_A_COIL * len(samples) > _NOISE_A_COIL
        return np.cov(samples) if usable and 0 < samples.std(1).max() < np.inf else None
