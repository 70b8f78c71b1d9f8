"""What the loop needs from an objective."""

from typing import ClassVar, NamedTuple

from torch import Tensor, nn

from mrmend.core.files import Record


class Batch(NamedTuple):
    """Volumes are `[batch, 1, x, y, z]`. `applied` is the simulator's record for each."""

    corrupted: Tensor
    clean: Tensor
    applied: list[list[Record]]


class Loss(NamedTuple):
    """A loss, and the modules that it trains. Its gradient reaches no others."""

    value: Tensor
    trains: list[nn.Module]


class Objective(nn.Module):
    """Holds `network` and whatever else trains beside it.

    Calling it on a `Batch` gives a list of `Loss`, of which the first is drawn as the loss curve.
    """

    paired: ClassVar[bool] = True  # If not, a batch's clean volumes come from other scans.

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
