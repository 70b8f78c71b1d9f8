"""One block, forward and backward, at the sizes of the configs. Both sides share a precision."""

from functools import partial

import torch

from benchmarks.speed.measure import CUDA, duration, race, row
from mrmend.networks.art import Layer
from mrmend.networks.monai_parts import swin_unetr
from mrmend.runtime import devices

# Tokens along an axis, channels, heads and window: the defaults at S = 64 and 128, and the width
# of paper.yaml on an eighth of its tokens.
SIZES = ((16, 96, 2, 4), (32, 96, 2, 8), (16, 384, 16, 8))
KINDS = ("g2l", "local", "shifted")


def kept_mb(step):
    """What the backward pass keeps."""
    kept = {}

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        step()
    return sum(kept.values()) / 2**20


def compare(side, channels, heads, window, device, half):
    """Seconds and MB of our three kinds of window; and of MONAI's block, in its faster form."""
    tokens = torch.randn(1, side, side, side, channels, device=device, requires_grad=True)

    def step(block):
        with torch.autocast(device.type, half, enabled=half is not None):
            output = block(tokens)
        output.backward(tokens.detach())

    blocks = [Layer(channels, heads, window, kind, "single").to(device) for kind in KINDS]
    size, shift = (window,) * 3, (window // 2,) * 3
    for flash in (False, True):
        block = swin_unetr.SwinTransformerBlock(
            channels, heads, size, shift, use_flash_attention=flash
        )
        mask = swin_unetr.compute_mask([side] * 3, size, shift, device)
        blocks.append(partial(block.to(device), mask_matrix=mask))
    steps = [partial(step, block) for block in blocks]
    memory = list(map(kept_mb, steps))
    costs = list(zip(race(*steps, rounds=5), memory, strict=True))
    return dict(zip(KINDS, costs, strict=False)), min(costs[len(KINDS) :])


def run(inputs):
    cpu, cuda = torch.device("cpu"), torch.device("cuda")
    for size in SIZES:
        for half in dict.fromkeys([None, devices.half_precision(cpu)]):
            (ours, theirs), gpu = compare(*size, cpu, half), None
            if CUDA:
                own, other = compare(*size, cuda, half and devices.half_precision(cuda))
                gpu = other[0] / own["g2l"][0]
            check = (
                f"keeps {ours['g2l'][1]:.0f} MB against {theirs[1]:.0f}; local windows "
                f"{duration(ours['local'][0])}, shifted {duration(ours['shifted'][0])}"
            )
            work = "A G2L block: {}³ tokens, {} wide, {} heads, window {}, ".format(*size)
            work += "bf16" if half else "float32"
            row(work, ours["g2l"][0], "MONAI's Swin block", theirs[0], check, gpu)
