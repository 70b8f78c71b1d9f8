"""Slices of a RAS volume in true proportion, laid out in rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from mrmend.page.faces import Face

Cut = tuple[int, int]  # An axis, and a plane's index along it.

_PIXEL_MM = (0.8, 1.0)  # Between these a pixel is a voxel, so that nothing is interpolated.
_GAP = 2  # In pixels.
_SIDES = ("PA", "LR", "LR")  # What lies at the left and right of a slice across each axis.


@dataclass(frozen=True)
class _Tile:
    index: tuple[int | slice, ...]
    size: tuple[int, int]
    shown: Image.Image | None
    corner: tuple[int, int]
    sides: str


class Sheet:
    """A layout, which any volume on the same grid can fill.

    `box` is the part of the volume to show. With a `face`, that is blanked around the `brain`.
    """

    def __init__(
        self,
        rows: Sequence[Sequence[Cut]],
        box: Sequence[slice],
        spacing: np.ndarray,
        brain: np.ndarray,
        face: Face | None,
    ) -> None:
        pixel_mm = float(np.clip(spacing.min(), *_PIXEL_MM))
        centres = [_centres(part, mm, pixel_mm) for part, mm in zip(box, spacing, strict=True)]
        sizes = [tuple(len(c) for a, c in enumerate(centres) if a != axis) for axis in range(3)]
        widths = [sum(sizes[axis][0] + _GAP for axis, _ in row) - _GAP for row in rows]
        self._shape, self._tiles, top = brain.shape, [], 0
        for row, row_width in zip(rows, widths, strict=True):
            left = (max(widths) - row_width) // 2
            row_height = max(sizes[axis][1] for axis, _ in row)
            for axis, plane in row:
                width, height = sizes[axis]
                index: tuple[int | slice, ...] = (*box[:axis], plane, *box[axis + 1 :])
                shown = None
                if face is not None:
                    level = np.array((plane + 0.5) * spacing[axis])
                    y = (centres[1][None], level, centres[1][::-1, None])[axis]
                    z = level if axis == 2 else centres[2][::-1, None]
                    inside = np.asarray(_upright(brain[index], (width, height))) > 0.5
                    shown = Image.fromarray(np.array(face.shown(inside, y, z, pixel_mm)))
                corner = (left, top + (row_height - height) // 2)
                self._tiles.append(_Tile(index, (width, height), shown, corner, _SIDES[axis]))
                left += width + _GAP
            top += row_height + _GAP
        self._size = (max(widths), top - _GAP)

    def fill(self, voxels: np.ndarray, minus: np.ndarray | None = None) -> np.ndarray:
        """The sheet's pixels, of a volume or of a difference. They are NaN where it is blank."""
        for volume in (voxels, minus):
            if volume is not None and volume.shape != self._shape:
                raise ValueError(f"The volume is {volume.shape}, but the mask is {self._shape}.")
        sheet = Image.new("F", self._size, float("nan"))
        for tile in self._tiles:
            plane = np.nan_to_num(voxels[tile.index], posinf=0, neginf=0)
            if minus is not None:
                plane = plane - np.nan_to_num(minus[tile.index], posinf=0, neginf=0)
            sheet.paste(_upright(plane, tile.size), tile.corner, tile.shown)
        return np.asarray(sheet)

    def label(self, picture: Image.Image) -> None:
        """Mark the sides of the first slice of each kind in each row."""
        draw, marked = ImageDraw.Draw(picture), set()
        for tile in self._tiles:
            left, top = tile.corner
            if (top, tile.sides) not in marked and min(tile.size) >= 40:
                marked.add((top, tile.sides))
                for letter, x in zip(tile.sides, (left + 2, left + tile.size[0] - 11), strict=True):
                    draw.rectangle((x - 1, top + 1, x + 8, top + 13), fill="black")
                    draw.text((x + 1, top + 1), letter, fill="silver")


def _centres(part: slice, voxel_mm: float, pixel_mm: float) -> np.ndarray:
    """Where the pixels that cover some voxels lie, in mm from the volume's corner."""
    length = (part.stop - part.start) * voxel_mm
    count = max(1, round(length / pixel_mm))
    return part.start * voxel_mm + (np.arange(count) + 0.5) * length / count


def _upright(plane: np.ndarray, size: tuple[int, int]) -> Image.Image:
    picture = Image.fromarray(np.ascontiguousarray(np.rot90(plane), np.float32))
    return picture.resize(size, Image.Resampling.BICUBIC)
