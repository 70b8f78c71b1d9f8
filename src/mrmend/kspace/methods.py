"""Every method behind one call: from k-space of any scale to images on that scale."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from mrmend.core.errors import MrmendError, unknown_choice
from mrmend.kspace import (
    GENERATORS,
    LABELS,
    RECIPES,
    baselines,
    combination,
    fitting,
    masks,
    operator,
    partial_fourier,
    sparsity,
    unrolled,
)
from mrmend.kspace.coils import Coils
from mrmend.kspace.problem import Options, Problem
from mrmend.kspace.raw import Raw
from mrmend.runtime.devices import choose_device

Progress = Callable[[float], None]
_INSTEAD = "sparse, in slices too noisy or too bright for unrolled"
_PROBES, _PROBE_ROUNDS = 3, 8  # Set by hand: the slices that choose for a scan, and their rounds.


@dataclass(frozen=True)
class Slice:
    """An `image` `[ky, kx]`, its coils' `maps` if it has any, and the `steps` that made it."""

    image: np.ndarray
    maps: np.ndarray | None
    steps: list[str]


def reconstruct(
    kspace: np.ndarray, method: str = "auto", options: Options | None = None
) -> np.ndarray:
    """From centred `[slices, coils, ky, kx]`, with zeros where unsampled, to magnitudes."""
    raw, options = Raw(kspace), options or Options()
    slices = solve(raw, choose(raw, options) if method == "auto" else method, options)
    return np.stack([np.abs(each.image) for each in slices])


def choose(raw: Raw, options: Options) -> str:
    """What `auto` means for a scan: the one of two methods that better predicts held-out samples.

    A few of its stronger slices decide for all, so that neighbouring slices look alike.
    """
    sampled = ((one != 0).any(axis=0) for one in raw.kspace)
    gaps = np.flatnonzero([mask.any() and not masks.is_complete(mask) for mask in sampled])
    if options.weight is not None or not len(gaps):
        return "sparse"
    scales = _scales(raw)
    strong = gaps[scales[gaps] >= np.median(scales[gaps])]
    probes = [part[len(part) // 2] for part in np.array_split(strong, _PROBES) if len(part)]
    slices = [Coils.of(raw.kspace[index] / scales[index], raw, index) for index in probes]
    kept, held = _posed(slices, options)[0].split(options.seed)
    learned = held.error(unrolled.solve(kept, _PROBE_ROUNDS))
    return "unrolled" if learned.sum() < sparsity.search(kept, held).error.sum() else "sparse"


def solve(
    raw: Raw,
    method: str,
    options: Options,
    with_phase: bool = False,
    progress: Progress = lambda done: None,
) -> list[Slice]:
    """The slices are fitted together, by any method but `auto`.

    One that is empty or fully sampled has nothing to fit. It gets maps and a phase only if it has
    to, or `with_phase`.
    """
    check(method, options)
    scales = _scales(raw)
    slices, waiting = {}, {}
    for index, scale in enumerate(scales):
        kspace = (raw.kspace[index] / (scale or 1)).astype(np.complex64)
        if not scale:
            slices[index] = Slice(np.zeros(kspace.shape[1:]), None, [])
        elif method == "zero-filled":
            slices[index] = _combined(kspace, replace(raw, noise=None), index, with_phase, [])
        elif masks.is_complete(mask := (kspace != 0).any(axis=0)):
            partial = partial_fourier.is_partial(mask)
            kspace = partial_fourier.completed(kspace) if partial else kspace
            steps = ["partial Fourier, by POCS"] * partial
            slices[index] = _combined(kspace, raw, index, with_phase, steps)
        else:
            waiting[index] = Coils.of(kspace, raw, index)
    if waiting:
        fitted = _fitted(list(waiting.values()), method, options, progress)
        for (index, coils), image, steps in zip(waiting.items(), *fitted, strict=True):
            slices[index] = Slice(image * coils.gain, coils.physical, [*_of_coils(raw), *steps])
    return [
        replace(slices[index], image=(slices[index].image * scale).astype(np.complex64))
        for index, scale in enumerate(scales)
    ]


def check(method: str, options: Options) -> None:
    """Refuse an unknown method or recipe, or a weight that would do nothing, before any work."""
    if method not in LABELS:
        raise unknown_choice("method", method, LABELS)
    if options.recipe not in RECIPES:
        raise unknown_choice("recipe", options.recipe, RECIPES)
    if options.weight is not None and method not in ("auto", "sparse", *baselines.APPS):
        raise MrmendError(f"--weight is for sparse, cs and sense, and not for {method}.")
    if options.weight is not None and not 0 < options.weight < np.inf:
        raise MrmendError("--weight must be a number above 0.")


def pose(data: np.ndarray, maps: np.ndarray, real: bool, device: str = "auto") -> Problem:
    """The problem for k-space `[slices, coils, ky, kx]` and its maps."""
    arrays = (data, maps, (data != 0).any(axis=1, keepdims=True))
    chosen = choose_device(device)
    samples, *sense = (torch.from_numpy(array).to(chosen) for array in arrays)
    return Problem(samples, operator.Sense(*sense), real)


def _scales(raw: Raw) -> np.ndarray:
    return np.array([np.abs(one).max() for one in raw.kspace], np.float64)


def _combined(
    kspace: np.ndarray, raw: Raw, index: int, with_phase: bool, steps: list[str]
) -> Slice:
    if raw.maps is not None:
        coils = Coils.of(kspace, raw, index)
        steps = [*steps, *_of_coils(raw), "inverse FFT, weighed by the maps"]
        return Slice(combination.matched(coils), coils.physical, steps)
    if raw.noise is None and not with_phase:
        steps = [*steps, "inverse FFT, root sum of squares"]
        return Slice(combination.root_sum_of_squares(kspace), None, steps)
    coils, steps = Coils.of(kspace, raw, index), [*steps, *_of_coils(raw)]
    matched = combination.matched(coils)
    if raw.noise is None:
        size, how = combination.root_sum_of_squares(kspace), "root sum of squares"
    else:
        size, how = combination.least_noisy(coils, matched), "weighed by the maps"
    image = size * np.exp(1j * np.angle(matched))
    return Slice(image, coils.physical, [*steps, f"inverse FFT, {how}"])


def _of_coils(raw: Raw) -> list[str]:
    source = "the centre of k-space" if raw.calibration is None else "the calibration scan"
    maps = f"coil maps by ESPIRiT, from {source}" if raw.maps is None else "coil maps as given"
    several = raw.kspace.shape[1] > 1
    return ["prewhitening"] * (raw.noise is not None) + [maps] * (several or raw.maps is not None)


def _posed(slices: list[Coils], options: Options) -> tuple[Problem, np.ndarray]:
    """The problem, and the brightness `[slices, 1, 1]` that it was divided by."""
    data = np.stack([coils.data for coils in slices])
    bright = np.percentile(combination.root_sum_of_squares(data), 99.5, axis=(1, 2), keepdims=True)
    data, maps = (data / bright[:, None]).astype(np.complex64), np.stack([c.maps for c in slices])
    return pose(data, maps, options.real, options.device), bright


def _fitted(
    slices: list[Coils], method: str, options: Options, progress: Progress
) -> tuple[np.ndarray, list[list[str]]]:
    """The images, and the steps that made each."""
    problem, bright = _posed(slices, options)
    guided = method in GENERATORS and options.recipe == "guided"
    steps = [["sparse"] * guided + [method] for _ in slices]
    if method in baselines.APPS:
        images = baselines.solve(method, problem, options)
    elif method == "sparse":
        images = sparsity.solve(problem, options.seed, options.weight)
    elif method == "unrolled":
        images = unrolled.solve(problem)
        if (strange := ~unrolled.is_familiar(problem, images)).any():
            images[strange] = sparsity.solve(problem.slices(strange), options.seed)
            steps = [[_INSTEAD if each else method] for each in strange.tolist()]
    else:
        images = fitting.fit(method, problem, options, progress)
    return np.asarray(bright * images.cpu().numpy()), steps
