"""3D convolutions on a CPU, each rewritten into a form that oneDNN computes well.

oneDNN works on 8 or 16 channels at a time, so a layer with one channel costs as much as that many.
Such a layer is *folded*: neighbouring voxels become channels, and its weights are spread into the
equivalent kernel on the coarser grid. The parameters and the result stay the same.

The limits were timed on an AMD EPYC, with `python -m benchmarks.options`.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

Convolution = nn.Conv3d | nn.ConvTranspose3d

_LANES = 16 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 8
_LEAST_GAIN, _LEAST_SIDE = 1.9, 20  # Below these, the copies cost more than folding saves.
_PASSED_OVER = 20480  # In float32, torch keeps a map with no more rows than this from oneDNN.
_VOXELS, _CELLS = "b c (x i) (y j) z", "b (c i j) x y z"


class Fold(NamedTuple):
    """Along one axis: `outer` voxels of the coarse side, and `inner` of the fine one, are a cell.

    The kernel spans `taps` cells. A transposed convolution's coarse side is its input.
    """

    outer: int
    inner: int
    taps: int


def place(module: nn.Module, device: torch.device) -> None:
    """Move `module` to `device`. On a CPU, make its convolutions safe and quick."""
    module.to(device)
    for layer in module.modules() if device.type == "cpu" else []:
        if isinstance(layer, Convolution):
            layer.forward = partial(convolve, layer)  # type: ignore[method-assign]


def convolve(layer: Convolution, features: Tensor, *rest: object) -> Tensor:
    """What `layer.forward` gives, to rounding."""
    plain: Callable[..., Tensor] = type(layer).forward
    if min(features.shape[2:]) <= max(layer.kernel_size):
        # In torch 2.13, the bf16 kernel gives wrong gradients on maps smaller than itself.
        with torch.autocast("cpu", enabled=False):
            return plain(layer, features.float(), *rest)
    padding = _padding(layer)
    if rest or padding is None or features.ndim != 5:
        return plain(layer, features, *rest)
    weight, groups = layer.weight, layer.groups
    if groups == 1 and layer.out_channels < _LANES:
        shape = _output_shape(layer, features, padding)
        coarse = features.shape[2:] if layer.transposed else shape
        if folds := _cheapest(weight.shape, layer.stride, tuple(coarse)):
            return _folded(layer, features, folds, padding, shape)
    if layer.transposed:
        return plain(layer, features)
    depthwise = groups == layer.in_channels == layer.out_channels
    if depthwise and groups % _LANES == 0 and torch.is_grad_enabled():
        # oneDNN has no quick gradient for such a layer, but has one for groups that fill a vector.
        own = torch.eye(_LANES, dtype=weight.dtype).repeat(groups // _LANES, 1)
        weight, groups = weight * own[..., None, None, None], groups // _LANES
    return _dense(features, weight, layer.bias, layer.stride, padding, groups)


def _dense(
    features: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    groups: int = 1,
) -> Tensor:
    single = features.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    small = len(features) == 1 and features.shape[:-1].numel() <= _PASSED_OVER
    if single and small and torch.backends.mkldnn.is_available():
        if not features.is_contiguous():  # This keeps channels last, but has torch's own gradient.
            return torch.mkldnn_convolution(
                features, weight, bias, padding, stride, [1] * 3, groups
            )
        features = features.to_mkldnn()
    return functional.conv3d(features, weight, bias, stride, padding, 1, groups).to_dense()


def _padding(layer: Convolution) -> tuple[int, ...] | None:
    """None for a layer that is more than a plain convolution with even zero padding."""
    if type(layer) not in (nn.Conv3d, nn.ConvTranspose3d):
        return None
    if layer.padding_mode != "zeros" or set(layer.dilation) != {1}:
        return None
    if layer.padding == "same" and all(size % 2 for size in layer.kernel_size):
        return tuple(size // 2 for size in layer.kernel_size)
    return None if isinstance(layer.padding, str) else layer.padding


def _output_shape(layer: Convolution, features: Tensor, padding: Sequence[int]) -> list[int]:
    axes = zip(features.shape[2:], layer.kernel_size, layer.stride, padding, strict=True)
    if layer.transposed:
        spans = ((n - 1) * stride + kernel - 2 * pad for n, kernel, stride, pad in axes)
        return [span + extra for span, extra in zip(spans, layer.output_padding, strict=True)]
    return [(n + 2 * pad - kernel) // stride + 1 for n, kernel, stride, pad in axes]


@lru_cache(1024)
def _cheapest(
    weight: tuple[int, ...], stride: tuple[int, ...], coarse: tuple[int, ...]
) -> tuple[Fold, ...]:
    """The folds of the first two axes that need the fewest vector products; or none.

    The last axis is left alone, so that folding copies whole rows.
    """

    def cost(first: Fold, second: Fold) -> float:
        outer, inner = first.outer * second.outer, first.inner * second.inner
        vectors = math.ceil(weight[0] * outer / _LANES) * math.ceil(weight[1] * inner / _LANES)
        return vectors * first.taps * second.taps / outer

    choices = [
        [Fold(n, n * s, math.ceil((n * s - s + k) / (n * s))) for n in (1, 2, 4) if side % n == 0]
        for k, s, side in zip(weight[2:4], stride, coarse, strict=False)
    ]
    best = min(itertools.product(*choices), key=lambda folds: cost(*folds))
    gain = cost(Fold(1, 1, weight[2]), Fold(1, 1, weight[3])) / cost(*best)
    return best if gain >= _LEAST_GAIN and min(coarse) >= _LEAST_SIDE else ()


def _folded(
    layer: Convolution,
    features: Tensor,
    folds: Sequence[Fold],
    padding: Sequence[int],
    shape: Sequence[int],
) -> Tensor:
    first, second = folds
    outer, inner = {"i": first.outer, "j": second.outer}, {"i": first.inner, "j": second.inner}
    weight, stride, last = _spread(layer.weight, folds), (1, 1, layer.stride[2]), (0, 0, padding[2])
    if torch.is_autocast_enabled("cpu"):
        features = features.to(torch.get_autocast_dtype("cpu"))
    if layer.transposed:
        cells = rearrange(features, f"{_VOXELS} -> {_CELLS}", **outer)
        extra = (0, 0, layer.output_padding[2])
        cells = functional.conv_transpose3d(cells, weight, None, stride, last, extra)
        result = rearrange(cells, f"{_CELLS} -> {_VOXELS}", **inner)
        result = _placed(result, [-pad for pad in padding], shape)
    else:
        sizes = [
            (side // fold.outer + fold.taps - 1) * fold.inner
            for side, fold in zip(shape, folds, strict=False)
        ]
        cells = rearrange(_placed(features, padding, sizes), f"{_VOXELS} -> {_CELLS}", **inner)
        cells = _dense(cells, weight, None, stride, last)
        result = rearrange(cells, f"{_CELLS} -> {_VOXELS}", **outer)
    return result if layer.bias is None else result + layer.bias.to(result).view(-1, 1, 1, 1)


def _placed(features: Tensor, starts: Sequence[int], sizes: Sequence[int]) -> Tensor:
    """Shift the first two axes of the grid to `starts`, and pad or crop them to `sizes`."""
    ends = [(starts[a], sizes[a] - starts[a] - features.shape[2 + a]) for a in (1, 0)]
    return functional.pad(features, [0, 0, *ends[0], *ends[1]])


def _spread(weight: Tensor, folds: Sequence[Fold]) -> Tensor:
    """The kernel on cells: each place in a coarse cell has a copy, shifted by the stride."""
    first, second = folds
    sizes = [fold.taps * fold.inner for fold in folds]
    starts = itertools.product(*(range(0, f.inner, f.inner // f.outer) for f in folds))
    copies = torch.stack([_placed(weight, start, sizes) for start in starts], dim=1)
    pattern = "o place c (x i) (y j) z -> (o place) (c i j) x y z"
    return rearrange(copies, pattern, i=first.inner, j=second.inner)
