"""The supervised objective: the distance between the output and the clean volume."""

from torch import nn, optim

from mrmend.core.errors import MrmendError
from mrmend.core.plugins import load_function
from mrmend.training.muon import Muon
from mrmend.training.objective import Batch, Loss, Objective


class Supervised(Objective):
    """`loss` is `mse`, `l1`, or `log_mse`: each volume's log10(MSE + floor), which follows PSNR.

    The floor stops nearly perfect volumes from taking over the gradient. A user's own loss is named
    as `module:function`.
    """

    def __init__(
        self, network: nn.Module, loss: str, floor: float, optimiser: str = "adam"
    ) -> None:
        super().__init__(network)
        self.loss, self.floor, self.takes_muon = loss, floor, optimiser == "muon"

    def optimiser(self, betas: tuple[float, float]) -> optim.Optimizer:
        return Muon(self.parameters(), betas) if self.takes_muon else super().optimiser(betas)

    def forward(self, batch: Batch) -> list[Loss]:
        output = self.network(batch.corrupted)
        if output.shape != batch.clean.shape:  # It might broadcast, and train on nonsense.
            shapes = f"{list(batch.clean.shape)} into {list(output.shape)}"
            raise MrmendError(
                f"A network must keep its input's shape, but this one turns {shapes}."
            )
        if ":" in self.loss:
            value = load_function(self.loss)(output, batch.clean)
            if not getattr(value, "requires_grad", False):
                raise MrmendError(f"'{self.loss}' must return a tensor that has a gradient.")
            return [Loss(value.mean(), [self.network])]
        error = (output - batch.clean).flatten(1)
        values = (error.abs() if self.loss == "l1" else error.square()).mean(dim=1)
        if self.loss == "log_mse":
            values = (values + self.floor).log10()
        return [Loss(values.mean(), [self.network])]
