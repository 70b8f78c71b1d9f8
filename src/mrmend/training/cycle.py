"""CycleGAN's objective (Zhu et al. 2017), on unpaired corrupted and clean volumes."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss

from mrmend.networks.discriminator import PatchDiscriminator
from mrmend.training.objective import Batch, Loss, Objective


class History(nn.Module):
    """Earlier fakes, of which a discriminator is shown one in place of a new fake half the time."""

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self.capacity, self.fakes = capacity, torch.empty(0)

    def forward(self, fakes: Tensor) -> Tensor:
        shown, self.fakes = fakes.detach().float().clone(), self.fakes.to(fakes.device)
        for fake in shown:
            if len(self.fakes) < self.capacity:
                self.fakes = torch.cat([self.fakes, fake[None]])
            elif self.capacity and torch.rand(()) < 0.5:
                slot = int(torch.randint(self.capacity, ()))
                earlier = self.fakes[slot].clone()
                self.fakes[slot] = fake
                fake.copy_(earlier)
        return shown

    def get_extra_state(self) -> Tensor:
        return self.fakes

    def set_extra_state(self, state: Tensor) -> None:
        self.fakes = state.clone()


class CycleGan(Objective):
    """`network` and `corrupter` undo each other, and each has a discriminator.

    `cycle` and `identity` weigh the two L1 losses against the least-squares adversarial one.
    """

    paired = False

    def __init__(
        self, network: nn.Module, width: int, cycle: float, identity: float, history: int
    ) -> None:
        super().__init__(network)
        self.cycle, self.identity = cycle, identity
        self.corrupter = copy.deepcopy(network)
        self.clean_discriminator, self.corrupted_discriminator = (
            PatchDiscriminator(width) for _ in range(2)
        )
        self.clean_history, self.corrupted_history = (History(history) for _ in range(2))

    def forward(self, batch: Batch) -> list[Loss]:
        corrupted, clean = batch.corrupted, batch.clean
        cleaned, spoiled = self.network(corrupted), self.corrupter(clean)
        generators = (
            self.clean_discriminator.generator_loss(cleaned)
            + self.corrupted_discriminator.generator_loss(spoiled)
            + self.cycle * l1_loss(self.corrupter(cleaned), corrupted)
            + self.cycle * l1_loss(self.network(spoiled), clean)
        )
        if self.identity:
            kept = l1_loss(self.network(clean), clean) + l1_loss(
                self.corrupter(corrupted), corrupted
            )
            generators = generators + self.identity * kept
        discriminators = self.clean_discriminator.discriminator_loss(
            clean, self.clean_history(cleaned)
        ) + self.corrupted_discriminator.discriminator_loss(
            corrupted, self.corrupted_history(spoiled)
        )
        return [
            Loss(generators, [self.network, self.corrupter]),
            Loss(discriminators, [self.clean_discriminator, self.corrupted_discriminator]),
        ]
