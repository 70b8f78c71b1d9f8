"""The supervised objective: the distance between the output and the clean volume."""

from torch import nn

from mrmend.core.errors import MrmendError
from mrmend.training.objective import Batch, Loss, Objective


class Supervised(Objective):
    """`loss` is `mse`, `l1`, or `log_mse`: each volume's log10(MSE + floor), which follows PSNR.

    The floor stops nearly perfect volumes from taking over the gradient.
    """

    def __init__(self, network: nn.Module, loss: str, floor: float) -> None:
        super().__init__(network)
        self.loss, self.floor = loss, floor

    def forward(self, batch: Batch) -> list[Loss]:
        output = self.network(batch.corrupted)
        if output.shape != batch.clean.shape:  # It might broadcast, and train on nonsense.
            shapes = f"{list(batch.clean.shape)} into {list(output.shape)}"
            raise MrmendError(
                f"A network must keep its input's shape, but this one turns {shapes}."
            )
        error = (output - batch.clean).flatten(1)
        values = (error.abs() if self.loss == "l1" else error.square()).mean(dim=1)
        if self.loss == "log_mse":
            values = (values + self.floor).log10()
        return [Loss(values.mean(), [self.network])]
