"""Short pieces of mrmend's real work, to compare a device with the CPU and to time it."""

import time
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from mrmend.artifacts import corrupt
from mrmend.kspace import masks, operator, unrolled
from mrmend.kspace.problem import Problem
from mrmend.mend.networks.refiner import Task
from mrmend.networks.registry import build
from mrmend.runtime.devices import half_precision
from mrmend.scans.conform import conform
from mrmend.scans.phantom import phantom
from mrmend.training.weights import load_network, shipped_file

TOLERANCE = 0.02  # Of the RMS. A GPU's convolutions keep only 10 bits of their inputs.
_SIDE, _SECONDS = 64, 2.0
_G2L = {"patch": 4, "window": 4, "embedding": 96, "layers": 4, "heads": 2}
_FORM = {"residual": "single", "output_norm": "before"}


def differences(device: torch.device) -> Iterator[tuple[str, float]]:
    """For each piece of work, the RMS difference from the CPU's result, over that result's RMS."""
    head = torch.from_numpy(conform(phantom(0, voxel_mm=4)[0], _SIDE).voxels).contiguous()
    for name, work in _WORK.items():
        expected, actual = work(head), work(head.to(device)).cpu()
        yield name, float((actual - expected).norm() / expected.norm())


def speed(device: torch.device) -> str:
    """Of training a small W-G2L-ART, in the precision that training would use."""
    network, half = _g2l(device), half_precision(device)
    volumes, ends = torch.rand(1, 1, *[_SIDE] * 3, device=device), list[float]()
    while len(ends) < 3 or ends[-1] - ends[0] < _SECONDS:
        with torch.autocast(device.type, half, enabled=half is not None):
            loss = network(volumes).square().mean()
        loss.backward()
        loss.item()  # This waits for the device.
        ends.append(time.perf_counter())
    rate = (len(ends) - 1) / (ends[-1] - ends[0])
    return f"trains W-G2L-ART on {rate:.1f} volumes of {_SIDE}³ a second"


def _g2l(device: torch.device) -> torch.nn.Module:
    torch.manual_seed(0)
    network: torch.nn.Module = build("g2l", _G2L | _FORM)
    return network.to(device)


def _simulated(head: Tensor) -> Tensor:
    names = ["anisotropy", "gamma", "bias", "motion", "spike", "blur", "ghosting"]
    return corrupt(head, (4, 4, 4), 0, names)[0] - head


def _gradient(head: Tensor) -> Tensor:
    network = _g2l(head.device)
    network(head[None, None]).square().mean().backward()
    return torch.cat([p.grad.flatten() for p in network.parameters() if p.grad is not None])


@torch.no_grad()
def _denoised(head: Tensor) -> Tensor:
    refiner = load_network(shipped_file("mend")).get_submodule("refiner").to(head.device)
    return refiner.restore(head, Task("noise", 0.05, 4.0)) - head  # type: ignore[operator]


def _reconstructed(head: Tensor) -> Tensor:
    image = head[None, :, :, _SIDE // 2].to(torch.cfloat)
    mask = torch.from_numpy(masks.make_mask("variable-density", (_SIDE, _SIDE), 3, 0))
    sense = operator.Sense(torch.ones_like(image)[None], mask.to(head.device)[None, None])
    return unrolled.solve(Problem(sense.forward(image), sense, real=False)).abs()


_WORK: dict[str, Callable[[Tensor], Tensor]] = {
    "The simulator's result": _simulated,
    "W-G2L-ART's gradient": _gradient,
    "Mend's denoising": _denoised,
    "The image from k-space": _reconstructed,
}
