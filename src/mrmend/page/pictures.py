"""A scan's pictures: a mosaic of slices, its background, and what a repair removed.

Volumes are RAS, with air at 0 and white matter at about 1. Every window is fixed, so that scans
can be compared by eye. The subject's left is on the left.
"""

import io
from functools import cached_property

import numpy as np
from PIL import Image

from mrmend.core.geometry import Spacing
from mrmend.core.head import faceless_cuts, head_mask
from mrmend.page.faces import Face
from mrmend.page.sheet import Cut, Sheet

# As shares of white matter.
WHITE = 1.35  # What the mosaic shows as white.
REMOVED_RANGE = 0.25  # The change that shows as white or black.
BACKGROUND_RANGE = 0.2  # Where the background's colours end, and the head's flat grey begins.

_MARGIN_MM = 14  # Around the brain, to take in the scalp.
_ROUGH_MM = 6.0  # The voxel size at which a head is found.
# Each row's axis, and its slices as shares of the brain's extent.
_MOSAIC = (
    (2, (0.25, 0.42, 0.56, 0.7, 0.84)),
    (0, (0.2, 0.36, 0.53, 0.72)),
    (1, (0.16, 0.32, 0.48, 0.63, 0.8)),
)
# A scale from black through purple and orange to yellow, and then grey.
_STOPS = (0, 0.2, 0.42, 0.64, 0.84, 1)
_COLOURS = ((0, 0, 0), (50, 14, 96), (160, 44, 98), (240, 125, 30), (245, 225, 110), (96, 96, 104))


class Views:
    """The pictures of one scan, as JPEG files.

    Their layout depends on the mask alone, so that a scan and its repair match pixel for pixel.
    Unless `faces` is set, what lies in front of and below the brain is blanked.
    """

    def __init__(self, brain: np.ndarray, spacing: Spacing, faces: bool = False) -> None:
        self._brain, self._spacing = np.asarray(brain, bool), np.array(spacing, float)
        profile = np.asarray(self._brain.any(axis=0))
        if not profile.any():
            raise ValueError("The brain mask is empty: use `Views.without_brain`.")
        filled = (self._brain.any(axis=(1, 2)), profile.any(axis=1), profile.any(axis=0))
        self._extent = [np.flatnonzero(line)[[0, -1]].tolist() for line in filled]
        self._face = None if faces else Face.below(profile, self._spacing)
        self._whole = [slice(0, size) for size in self._brain.shape]

    @classmethod
    def without_brain(cls, voxels: np.ndarray, spacing: Spacing, faces: bool = False) -> Views:
        """For a scan in which no brain was found. Without `faces`, it has only three slices."""
        steps = np.maximum(1, np.round(_ROUGH_MM / np.array(spacing))).astype(int)
        rough = np.nan_to_num(voxels[:: steps[0], :: steps[1], :: steps[2]], posinf=0, neginf=0)
        head = head_mask(rough, tuple(steps * spacing))
        views = cls(np.broadcast_to(True, voxels.shape), spacing, faces=True)
        if faces:
            views._extent = [
                [int(index.min() * step), int(index.max() * step)]
                for index, step in zip(np.nonzero(head), steps, strict=True)
            ]
        else:
            cuts = faceless_cuts(head, tuple(steps * spacing))
            row = [(a, min(plane, head.shape[a] - 1) * int(steps[a])) for a, plane in cuts]
            views._mosaic = views._background = views._sheet([row], views._whole)
        return views

    def mosaic(self, voxels: np.ndarray) -> bytes:
        """A row each of axial, sagittal and coronal slices through the brain."""
        return _jpeg(self._mosaic, _grey(self._mosaic.fill(voxels) / WHITE), quality=86)

    def background(self, voxels: np.ndarray) -> bytes:
        """The whole field of view, in colours that bring out ghosts and noise in the air."""
        picture = _grey(np.sqrt(np.abs(self._background.fill(voxels)) / BACKGROUND_RANGE))
        levels = np.linspace(0, 1, 256)
        palette = np.stack([np.interp(levels, _STOPS, c) for c in np.transpose(_COLOURS)], axis=1)
        picture.putpalette(palette.astype(np.uint8).tobytes())
        return _jpeg(self._background, picture.convert("RGB"), quality=70)

    def removed(self, before: np.ndarray, after: np.ndarray) -> bytes:
        """`before - after` in the mosaic's layout. Grey is no change."""
        change = self._mosaic.fill(before, minus=after)
        return _jpeg(self._mosaic, _grey(0.5 + change / (2 * REMOVED_RANGE)), quality=75)

    @cached_property
    def _mosaic(self) -> Sheet:
        rows = [self._cuts(axis, shares, *self._extent[axis]) for axis, shares in _MOSAIC]
        if self._face is None:
            return self._sheet(rows, self._whole)
        margins = np.round(_MARGIN_MM / self._spacing).astype(int).tolist()
        box = [
            slice(max(0, first - margin), min(size, last + 1 + margin))
            for (first, last), margin, size in zip(
                self._extent, margins, self._brain.shape, strict=True
            )
        ]
        return self._sheet(rows, box)

    @cached_property
    def _background(self) -> Sheet:
        across, (back, front), (bottom, top) = self._extent
        if self._face is not None:  # Prefer the planes that need no blanking.
            front = int(np.clip(self._face.ears / self._spacing[1] - 1, back, front))
            bottom = int(np.clip(self._face.brow / self._spacing[2] + 1, bottom, top))
        axial = self._cuts(
            2, (0.2, 0.45, 0.7) if self._face is None else (0, 0.3, 0.6), bottom, top
        )
        coronal = self._cuts(1, (0.3, 0.6) if self._face is None else (0.55, 1), back, front)
        return self._sheet([axial, self._cuts(0, (0.53,), *across) + coronal], self._whole)

    @staticmethod
    def _cuts(axis: int, shares: tuple[float, ...], first: int, last: int) -> list[Cut]:
        return sorted({(axis, round(first + share * (last - first))) for share in shares})

    def _sheet(self, rows: list[list[Cut]], box: list[slice]) -> Sheet:
        return Sheet(rows, box, self._spacing, self._brain, self._face)


def _grey(values: np.ndarray) -> Image.Image:
    """From 0 for black to 1 for white. NaN is black."""
    return Image.fromarray((255 * np.fmin(np.fmax(values, 0), 1) + 0.5).astype(np.uint8))


def _jpeg(sheet: Sheet, picture: Image.Image, quality: int) -> bytes:
    sheet.label(picture)
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=quality, optimize=True)
    return content.getvalue()
