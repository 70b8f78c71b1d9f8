"""BicycleGAN's objective (Zhu et al. 2017): its cVAE-GAN and cLR-GAN paths, on paired volumes."""

import torch
from torch.nn.functional import l1_loss

from mrmend.networks.bicyclegan import Encoder, Generator
from mrmend.networks.discriminator import PatchDiscriminator
from mrmend.training.objective import Batch, Loss, Objective


class BicycleGan(Objective):
    """`image`, `code` and `kl` weigh the two L1 losses and the KL term against the GAN losses.

    Each path has its own two-scale discriminator. The loss on the recovered code trains the
    generator alone, or the encoder would help it to hide the code in the image.
    """

    def __init__(
        self, network: Generator, width: int, image: float, code: float, kl: float
    ) -> None:
        super().__init__(network)
        self.image, self.code, self.kl = image, code, kl
        self.encoder = Encoder(width, network.latent)
        self.vae_discriminator, self.lr_discriminator = (
            PatchDiscriminator(width, scales=2) for _ in range(2)
        )

    def forward(self, batch: Batch) -> list[Loss]:
        corrupted, clean = batch.corrupted, batch.clean

        mean, log_variance = self.encoder(clean)
        encoded = self.network(corrupted, mean + torch.randn_like(mean) * (log_variance / 2).exp())
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum(dim=1).mean() / 2
        vae = self.vae_discriminator.generator_loss(encoded) + self.image * l1_loss(encoded, clean)

        code = torch.randn_like(mean)
        sampled = self.network(corrupted, code)
        regression = self.code * l1_loss(self.encoder(sampled)[0], code)

        discriminators = self.vae_discriminator.discriminator_loss(clean, encoded)
        return [
            Loss(vae + self.kl * divergence, [self.network, self.encoder]),
            Loss(self.lr_discriminator.generator_loss(sampled) + regression, [self.network]),
            Loss(
                discriminators + self.lr_discriminator.discriminator_loss(clean, sampled),
                [self.vae_discriminator, self.lr_discriminator],
            ),
        ]
