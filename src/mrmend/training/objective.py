"""What the loop needs from an objective."""

from typing import Any, ClassVar, NamedTuple

from torch import Tensor, device, nn, optim

from mrmend.artifacts.settings import Settings
from mrmend.core.files import Record
from mrmend.core.geometry import Spacing
from mrmend.core.metrics import psnr
from mrmend.training.recipe import Recipe


class Batch(NamedTuple):
    """Volumes are `[batch, 1, x, y, z]`. `applied` is the simulator's record for each."""

    corrupted: Tensor
    clean: Tensor
    applied: list[list[Record]]


class Sources(NamedTuple):
    """Clean volumes `[x, y, z]` of any grids, for an objective that corrupts them itself."""

    volumes: list[Tensor]
    spacings: list[Spacing]
    artifacts: Settings


class Loss(NamedTuple):
    """A loss, and the modules that it trains. Its gradient reaches no others."""

    value: Tensor
    trains: list[nn.Module]


class Objective(nn.Module):
    """Holds `network` and whatever else trains beside it.

    Calling it on a `Batch` gives a list of `Loss`, of which the first is drawn as the loss curve.
    """

    paired: ClassVar[bool] = True  # If not, a batch's clean volumes come from other scans.
    corrupts_its_own: ClassVar[bool] = False  # If so, it is called on `Sources`.

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def optimiser(self, betas: tuple[float, float]) -> optim.Optimizer:
        """Adam treats each parameter alone, so one serves generators and discriminators."""
        return optim.Adam(self.parameters(), betas=betas, fused=True)

    def statistics(self) -> list[Tensor]:
        """Buffers that it counts samples into. Several processes add up their changes to these."""
        return []

    def loader(self, recipe: Recipe, scans: list[Record], device: device) -> Any:
        """What feeds this objective, if not `mrmend.training.loader.Loader`. It has its methods."""
        return None

    def score(self, batch: Any) -> float:
        """In dB, on one batch of the loader's `validation`."""
        return psnr(float((self.network(batch.corrupted) - batch.clean).square().mean()))
