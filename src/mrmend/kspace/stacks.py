"""Put slices in their true order, in as few evenly spaced stacks as there can be."""

from dataclasses import dataclass

import numpy as np

_SAME_MM, _SAME_AXES = 0.05, 1e-3


@dataclass(frozen=True)
class Stack:
    """`slices` are the file's numbers, in order. `apart_mm` is 0 where the file does not tell.

    `axes` are the readout, the phase and the way to the next slice, in LPS; or None if unknown.
    """

    slices: list[int]
    apart_mm: float
    axes: np.ndarray | None
    centre: list[float]


def stacks_of(readouts: np.ndarray, slabs: bool) -> list[Stack]:
    """From a table of `READOUT`s. Each of several `slabs` is a stack of its own."""
    heads = readouts[np.unique(readouts["slice"], return_index=True)[1]]
    if slabs:
        return [_stack(heads[[index]]) for index in range(len(heads))]
    stacks = []
    while len(heads):
        parallel = np.abs(heads["axes"] - heads["axes"][0]).max((1, 2)) < _SAME_AXES
        group, heads = heads[parallel], heads[~parallel]
        extent = np.ptp(group["position"], axis=0)
        normal = group["axes"][0, 2] if _is_oriented(group) else np.eye(3)[extent.argmax()]
        group = group[np.argsort(group["position"] @ normal, kind="stable")]
        while len(group):
            steps = np.diff(group["position"], axis=0)
            even = np.abs(steps - steps[:1]).max(1, initial=0) < _SAME_MM
            count = 1 + int(np.cumprod(even).sum())
            stacks.append(_stack(group[:count]))
            group = group[count:]
    return stacks


def _is_oriented(heads: np.ndarray) -> bool:
    return bool(abs(np.linalg.det(heads["axes"][0])) > 0.9)


def _stack(heads: np.ndarray) -> Stack:
    """Slices that all claim one place have no known order, so left and right are unknown too."""
    positions, axes = heads["position"], heads["axes"][0].copy()
    step = (positions[-1] - positions[0]) / max(1, len(heads) - 1)
    apart = float(np.linalg.norm(step))
    if placed := apart > _SAME_MM:
        axes[2] = step / apart
    known = _is_oriented(heads) and (placed or len(heads) == 1)
    centre = positions[len(heads) // 2].tolist()
    return Stack(heads["slice"].tolist(), apart * placed, axes if known else None, centre)
