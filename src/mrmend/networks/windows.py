"""The three ways to group a grid of tokens into windows.

Along each axis of `side` tokens, with windows of W and n = side / W, the token at p belongs to

- `local`: window p // W, a contiguous block;
- `shifted`: the local window of p - W // 2, wrapped around (Swin);
- `g2l`: window p mod n, which takes every n-th token (global-to-local).
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from einops import rearrange

from mrmend.core.errors import MrmendError, unknown_choice

if TYPE_CHECKING:
    from torch import Tensor

KINDS = ("local", "shifted", "g2l")


def partition(tokens: Tensor, kind: str, window: int) -> Tensor:
    """`[batch, *grid, channels]` to `[batch × windows, window ** dims, channels]`, in 2D or 3D.

    `kind` is `local` or `shifted` for blocks of neighbours, or `g2l` for every n-th token.
    """
    grid = tokens.shape[1:-1]
    spread, grouped, sizes = _patterns(kind, window, grid)
    if kind == "shifted":
        tokens = tokens.roll([-shift for shift in shifts(window, grid)], _axes(grid))
    return rearrange(tokens, f"{spread} -> {grouped}", **sizes)


def merge(windows: Tensor, kind: str, window: int, grid: Sequence[int]) -> Tensor:
    """The inverse of `partition`."""
    spread, grouped, sizes = _patterns(kind, window, grid)
    tokens = rearrange(windows, f"{grouped} -> {spread}", **sizes)
    return tokens.roll(shifts(window, grid), _axes(grid)) if kind == "shifted" else tokens


def shifts(window: int, grid: Sequence[int]) -> list[int]:
    """Swin's shift along each axis: half a window, unless one window spans the axis."""
    return [window // 2 if side > window else 0 for side in grid]


def check_grid(grid: Sequence[int], window: int) -> None:
    """Refuse a grid on which a local and a G2L layer leave some tokens unconnected."""
    if max(grid) > window**2:
        raise MrmendError(
            f"With {max(grid)} patches along an axis and window {window}, one local and one G2L "
            "layer do not connect all tokens, and the network can fall into disconnected parts. "
            "Keep resolution / patch ≤ window²: raise `window` or `patch`."
        )


def check_sizes(resolution: int, arguments: Mapping[str, Any]) -> None:
    """Refuse, before any job starts, sizes that a transformer cannot run at."""
    patch, window = arguments["patch"], arguments["window"]
    if min(patch, window, arguments["heads"]) < 1 or resolution % (patch * window):
        raise MrmendError(f"patch × window = {patch * window} must divide {resolution}.")
    if arguments["embedding"] % arguments["heads"]:
        raise MrmendError("`heads` must divide `embedding`.")
    if arguments.get("ends") == "fixed" and arguments["embedding"] < 4:
        raise MrmendError("`embedding` must be at least 4.")
    if arguments["layers"] < 2:
        raise MrmendError("`layers` must be at least 2, or the windows stay disconnected.")
    check_grid([resolution // patch], window)
    for key, choices in FORMS.items():
        if arguments.get(key, choices[0]) not in choices:
            raise unknown_choice(key, arguments[key], choices)


FORMS = {
    "residual": ("single", "double"),
    "output_norm": ("before", "after"),
    "ends": ("learned", "fixed"),
}


def _axes(grid: Sequence[int]) -> list[int]:
    return list(range(1, len(grid) + 1))


def _patterns(kind: str, window: int, grid: Sequence[int]) -> tuple[str, str, dict[str, int]]:
    if kind not in KINDS:
        raise unknown_choice("kind of window", kind, KINDS)
    if window < 1 or any(side % window for side in grid):
        raise MrmendError(f"The window {window} does not divide the grid {tuple(grid)}.")
    counts, places = ([f"{letter}{axis}" for axis in _axes(grid)] for letter in "nw")
    outer, inner = (places, counts) if kind == "g2l" else (counts, places)
    spread = " ".join(f"({a} {b})" for a, b in zip(outer, inner, strict=True))
    grouped = f"(batch {' '.join(counts)}) ({' '.join(places)}) c"
    sizes = {count: side // window for count, side in zip(counts, grid, strict=True)}
    return f"batch {spread} c", grouped, sizes | dict.fromkeys(places, window)
