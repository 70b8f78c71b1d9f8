"""One block, forward and backward, at the default `g2l` sizes. Both sides share a precision."""

from functools import partial

import torch
from monai.networks.nets.swin_unetr import SwinTransformerBlock, compute_mask

from benchmarks.speed.measure import CUDA, duration, row, timed
from mrmend.networks.art import Layer
from mrmend.training import hardware

CHANNELS, HEADS, WINDOW = 96, 2, 8


def measure(block, side, device, half):
    """Seconds, and the MB that the backward pass keeps."""
    tokens = torch.randn(1, side, side, side, CHANNELS, device=device, requires_grad=True)
    kept = {}

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    def step():
        with torch.autocast(device.type, half, enabled=half is not None):
            output = block(tokens)
        output.float().square().mean().backward()

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        step()
    return timed(step, repeats=3)[1], sum(kept.values()) / 2**20


def compare(side, device, half):
    """mrmend's three kinds of window; and MONAI's shifted block, in the faster of its two forms."""
    ours = {
        kind: measure(Layer(CHANNELS, HEADS, WINDOW, kind, "single").to(device), side, device, half)
        for kind in ("g2l", "local", "shifted")
    }
    window, shift = (WINDOW,) * 3, (WINDOW // 2,) * 3
    mask = compute_mask([side] * 3, window, shift, device)
    blocks = [
        SwinTransformerBlock(CHANNELS, HEADS, window, shift, use_flash_attention=flash).to(device)
        for flash in (False, True)
    ]
    return ours, min(measure(partial(b, mask_matrix=mask), side, device, half) for b in blocks)


def run(inputs):
    cpu, cuda = torch.device("cpu"), torch.device("cuda")
    for side in (16, 32):
        for half in dict.fromkeys([None, hardware.half_precision(cpu)]):
            (ours, theirs), gpu = compare(side, cpu, half), None
            if CUDA:
                own, other = compare(side, cuda, half and hardware.half_precision(cuda))
                gpu = other[0] / own["g2l"][0]
            check = (
                f"keeps {ours['g2l'][1]:.0f} MB against {theirs[1]:.0f}; local windows "
                f"{duration(ours['local'][0])}, shifted {duration(ours['shifted'][0])}"
            )
            work = f"A G2L block, {side}³ tokens, {'bf16' if half else 'float32'}"
            row(work, ours["g2l"][0], "MONAI's Swin block", theirs[0], check, gpu)
