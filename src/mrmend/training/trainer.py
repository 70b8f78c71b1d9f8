"""A network with its objective and optimiser: one step, one validation, and their saved state."""

import pkgutil
from collections.abc import Callable, Iterable, Mapping
from statistics import fmean

import torch
from torch import Tensor, nn

from mrmend.core.errors import MrmendError
from mrmend.core.hashing import derive_seed
from mrmend.networks.convolution import place
from mrmend.networks.layers import checkpoint_activations
from mrmend.networks.registry import build, objective_path
from mrmend.runtime import devices
from mrmend.training.objective import Batch, Objective, Sources
from mrmend.training.recipe import Recipe


class Trainer:
    """`share` is which of a step's accumulated batches are this process's; by default, all."""

    def __init__(self, recipe: Recipe, device: torch.device, share: range | None = None) -> None:
        self.recipe, self.device, self.share = recipe, device, share or range(recipe.accumulation)
        torch.manual_seed(derive_seed("weights", recipe.seed, recipe.repeat))
        self.network: nn.Module = build(recipe.network, recipe.arguments)
        if not isinstance(self.network, nn.Module) or not list(self.network.parameters()):
            raise MrmendError(f"'{recipe.network}' must be a torch.nn.Module with parameters.")
        objective = pkgutil.resolve_name(objective_path(recipe.network))
        self.objective: Objective = objective(self.network, **recipe.objective)
        place(self.objective, device)
        if recipe.checkpointing:
            checkpoint_activations(self.objective, self.network)
        self.half = devices.half_precision(device) if recipe.mixed_precision else None
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.half == torch.float16)
        self.optimiser = self.objective.optimiser((recipe.betas[0], recipe.betas[1]))

    def step(
        self,
        number: int,
        batches: Iterable[Batch | Sources],
        learning_rate: float,
        all_reduce: Callable[[], None] | None = None,
    ) -> float:
        """One optimiser step on the mean gradient of `batches`, which `all_reduce` shares.

        Returns the loss; or NaN, with the weights untouched, if a gradient is not finite.
        """
        seed = derive_seed("step", self.recipe.seed, self.recipe.repeat, number)
        self.objective.train()
        self.optimiser.zero_grad()
        total = sum(
            self._accumulate(batch, seed + place)
            for place, batch in zip(self.share, batches, strict=True)
        )
        if all_reduce:
            all_reduce()
        self.scaler.unscale_(self.optimiser)
        limit = self.recipe.clip or torch.inf
        parts = [list(part.parameters()) for part in self.objective.children()]
        norms = [nn.utils.clip_grad_norm_(part, limit) for part in parts if part]
        finite = bool(torch.stack(norms).isfinite().all())
        if finite:
            self.optimiser.param_groups[0]["lr"] = learning_rate
            self.scaler.step(self.optimiser)
        self.scaler.update()
        return float(total) if finite else torch.nan

    def _accumulate(self, batch: Batch | Sources, seed: int) -> Tensor:
        torch.manual_seed(seed)
        with torch.autocast(self.device.type, self.half, enabled=self.half is not None):
            losses = self.objective(batch)
        for value, trains in losses:
            parameters = [p for part in trains for p in part.parameters() if p.requires_grad]
            self.scaler.scale(value / len(self.share)).backward(inputs=parameters)
        return losses[0].value.detach() / len(self.share)

    @torch.no_grad()
    def validate(self, batches: Iterable[Batch]) -> float:
        """Mean PSNR, in float32 as at test time."""
        self.network.eval()
        return fmean(map(self.objective.score, batches))

    def state(self) -> dict[str, Tensor]:
        """The objective's and the optimiser's tensors, by name, for a checkpoint."""
        tensors = {f"objective/{name}": t for name, t in self.objective.state_dict().items()}
        for index, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": t for name, t in moments.items()}
        return tensors

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        """Load what `state` gave."""
        self.objective.load_state_dict(section(tensors, "objective"))
        saved = self.optimiser.state_dict()
        for index, weight in enumerate(self.optimiser.param_groups[0]["params"]):
            for name, moment in section(tensors, f"optimiser/{index}").items():
                if moment.ndim:  # Fused Adam assumes that it has its weight's layout in memory.
                    moment = torch.empty_like(weight).copy_(moment)
                saved["state"].setdefault(index, {})[name] = moment
        self.optimiser.load_state_dict(saved)


def section(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The tensors under `prefix/`, without that prefix."""
    start = f"{prefix}/"
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}
