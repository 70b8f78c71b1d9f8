"""Rounds of a step towards the samples, `sparse`'s shrinkage, and a small network trained on heads.

The constants were set by hand. Stored weights depend on them.
"""

from collections import deque
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrmend.kspace.newton import newton_step
from mrmend.kspace.phase import from_parts, pair, smooth_phase, to_parts
from mrmend.kspace.problem import Problem
from mrmend.kspace.sparsity import shrunk
from mrmend.networks.cells import CellUNet
from mrmend.training.weights import load_pretrained

ROUNDS, _INNER_STEPS = 12, 2  # Of a reconstruction, and of each round's Newton step.
_FLOOR = 0.002  # The least size of a residual, for images that are about 1 where bright.
# On that scale: the RMS noise of a sample, and the brightest pixel, up to which it still beat
# `sparse` on a validation head with 8 coils.
_NOISIEST, _BRIGHTEST = 0.075, 4.5
_LAGS = 3  # Along each axis: the offsets of the point spread function that describe a mask.


def solve(problem: Problem, rounds: int = ROUNDS) -> Tensor:
    """Complex images `[slices, y, x]`, by the weights that come with mrmend."""
    return deque(load_pretrained("unrolled", problem.data.device)(problem, rounds), 1)[0]


def is_familiar(problem: Problem, images: Tensor) -> Tensor:
    """`[slices]`: whether a result is near enough to the training in noise and brightness.

    Far beyond it, the network turns noise into false vessels, or overflows.
    """
    misfit = _size(problem.residual(images), problem.sense.share)
    return (misfit < _NOISIEST) & (images.abs().amax((1, 2)) < _BRIGHTEST)


class Unrolled(nn.Module):
    """The same U-Net serves every round, and carries its features from one to the next.

    It works on an image's two parts: along its smooth phase, and across it. For each part of each
    pixel it also gives a doubt, which says how far the next step may move it.
    """

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.body, self.multiple = CellUNet(8, 8, widths, dims=2), 2 ** len(widths)
        self.memory = nn.Linear(widths[0], widths[0], bias=False)
        self.memory.weight.data.mul_(0.3)
        self.conditioning = nn.Sequential(
            nn.Linear(_LAGS**2 + 6, 64), nn.SiLU(), nn.Linear(64, widths[0] + 2)
        )

    def forward(self, problem: Problem, rounds: int) -> Iterator[Tensor]:
        """The complex images `[slices, y, x]` after each round."""
        sense, facts = problem.sense, _facts(problem)
        share = sense.share
        allowed = sense.seen * pair(share, 1, not problem.real)
        images = previous = sense.adjoint(problem.data)
        carried, doubt, phase = share.new_zeros(()), pair(share, 1, 0.7), share.new_ones(())
        for number in range(rounds):
            residual = problem.residual(images)
            gradient = -sense.adjoint(residual)
            size, misfit = (_size(each.detach(), share) for each in (gradient[:, None], residual))
            state = [size.log() + 4, misfit.log() + 4, 3 * (size / misfit).log() - 1.5]
            state.append(torch.full_like(size, 2 / (1 + number)))
            condition = self.conditioning(torch.column_stack([facts, *state])).float()
            damping, momentum = condition[:, :2].T[..., None, None]
            drift, previous = (images - previous) * momentum.sigmoid(), images
            if number > 1:
                images, gradient = images + drift, gradient - sense.normal(drift)
            phase = phase if problem.real else smooth_phase(images.detach())
            gradient, damping = to_parts(gradient, phase) * allowed, (2 * damping - 1.5).exp()
            step = newton_step(
                sense, gradient, phase, doubt * allowed, damping[:, None], _INNER_STEPS
            )
            parts = to_parts(images, phase) * allowed + step
            carried = carried + condition[:, None, None, 2:]
            parts, doubt, carried = self._refined(parts, step, gradient, size, carried, number)
            yield (images := from_parts(parts * allowed, phase))

    def _refined(
        self,
        parts: Tensor,
        step: Tensor,
        gradient: Tensor,
        size: Tensor,
        carried: Tensor,
        turn: int,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The new parts, their doubt, and the features to carry on."""
        with torch.no_grad(), torch.autocast(parts.device.type, enabled=False):
            detail = parts - shrunk(parts, size + 2 * _FLOOR, turn)
        size, rows, columns = size.view(-1, 1, 1, 1), *parts.shape[2:]
        inputs = torch.cat([2 * parts, detail / size, step / size, 2 * gradient / size], 1)
        inputs = functional.pad(inputs, (0, -columns % self.multiple, 0, -rows % self.multiple))
        features = self.body.features(inputs, carried.movedim(-1, 1))
        outputs = self.body.outputs(features)[..., :rows, :columns]
        change, doubt, undone, smoothed = outputs.split(2, 1)
        parts = parts + change * (size + 0.02) - undone * step - (smoothed + 0.6) * detail
        kept = functional.rms_norm(features.movedim(1, -1).float(), features.shape[1:2], eps=1.0)
        return parts, (3 * doubt + pair(doubt, 1.5, 0)).sigmoid(), self.memory(kept)


def _size(values: Tensor, share: Tensor) -> Tensor:
    """`[slices]`: the root mean square of `[slices, coils, y, x]`, as if all were sampled."""
    return (torch.view_as_real(values).square().mean((1, 2, 3, 4)) * 2 / share + _FLOOR**2).sqrt()


def _facts(problem: Problem) -> Tensor:
    """`[slices, facts]`: how the mask spreads a point, the number of coils, and the constraint."""
    mask = torch.fft.ifftshift(problem.sense.mask[:, 0].float(), (1, 2))
    spread = torch.fft.ifft2(mask)[:, :_LAGS, :_LAGS].real.flatten(1)
    others = spread.new_tensor([1 / problem.data.shape[1], problem.real])
    return torch.cat([5 * spread, others.expand(len(spread), -1)], 1)
