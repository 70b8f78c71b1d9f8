"""Count what a network holds and computes, on tensors that have shapes and no data."""

import pkgutil

import torch
from torch import Tensor
from torch._subclasses import FakeTensorMode
from torch.utils.flop_counter import FlopCounterMode

from mrmend.core.files import Record
from mrmend.networks.registry import build, objective_path


def count(recipe: Record) -> tuple[int, int, int]:
    """The parameters, with those that train beside them; and for one pass over one volume, the
    bytes that are kept for the gradient, and the floating-point operations.
    """
    kept: dict[object, int] = {}

    def keep(tensor: Tensor) -> Tensor:
        kept[tensor.untyped_storage()] = tensor.untyped_storage().nbytes()
        return tensor

    with FakeTensorMode(allow_non_fake_inputs=True):
        network = build(recipe["network"], recipe["arguments"])
        objective = pkgutil.resolve_name(objective_path(recipe["network"]))
        parameters = list(objective(network, **recipe["objective"]).parameters())
        hooks = torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor)
        with hooks, FlopCounterMode(display=False) as operations:
            if not objective.corrupts_its_own:
                network(torch.empty(1, 1, *[recipe["resolution"]] * 3))
    for parameter in parameters:
        kept.pop(parameter.untyped_storage(), None)
    return sum(p.numel() for p in parameters), sum(kept.values()), operations.get_total_flops()
