"""W-G2L-ART and its shifted-window ablation (Van der Goten and Smith 2022)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from einops import rearrange
from scipy import fft
from torch import Tensor, nn

from mrmend.networks.attention import WindowAttention
from mrmend.networks.windows import check_grid

_VOXELS, _PATCHES = "b 1 (x i) (y j) (z k)", "b x y z (i j k)"
_BIAS = 0.5  # The SD of the embedding's first bias. This start was chosen on validation subjects.
# With fixed ends, also chosen on validation subjects: the embedding's gains on a patch's mean
# and on its detail, and the SD of its bias.
_GAINS, _FIXED_BIAS = (3.0, 8.0), 0.3
_ANCHOR = 8192.0  # Far above any token. As a power of two, it is exact in 16 bits.


class Layer(nn.Module):
    """Attention A, then the feature block F.

    `residual="single"` is the paper's Eq. 3, Z + F(A(Z)); `"double"` is Swin's, one around each.
    """

    def __init__(self, channels: int, heads: int, window: int, kind: str, residual: str) -> None:
        super().__init__()
        self.single = residual == "single"
        self.attention = WindowAttention(channels, heads, window, kind)
        self.features = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, 4 * channels),
            nn.GELU(),
            nn.LayerNorm(4 * channels),
            nn.Linear(4 * channels, channels),
        )
        # Both branches end in a norm and a projection. At the usual scale they would bury the
        # embedded image, so they start small.
        for parameter in self.last_parameters():
            parameter.data.mul_(0.02)

    def last_parameters(self) -> Iterator[nn.Parameter]:
        """Those of the projections that end in the residual stream."""
        yield from self.features[-1].parameters()
        yield from () if self.single else self.attention.projection.parameters()

    def forward(self, tokens: Tensor) -> Tensor:
        """Tokens `[batch, x, y, z, channels]`, in and out."""
        if self.single:
            return tokens + self.features(self.attention(tokens))
        tokens = tokens + self.attention(tokens)
        return tokens + self.features(tokens)


class G2LArt(nn.Module):
    """Patches of P³ voxels, L layers that alternate local and G2L windows, and patches again.

    `output_norm="after"` is the printed form, which normalises each output patch; `"before"`
    normalises the tokens ahead of the last projection. There is no skip from input to output.

    With `ends="fixed"`, the network starts as the identity, and only its layers learn. The printed
    form cannot be the identity, so its ends are always `"learned"`.
    """

    second_kind = "g2l"
    input_skip = False
    blocks = (Layer,)

    def __init__(
        self,
        patch: int,
        window: int,
        embedding: int,
        layers: int,
        heads: int,
        residual: str,
        output_norm: str,
        ends: str = "learned",
    ) -> None:
        super().__init__()
        self.window, self.patch = window, dict.fromkeys("ijk", patch)
        kinds = ("local", self.second_kind)
        self.embed = nn.Linear(patch**3, embedding)
        self.core = nn.Sequential(
            *(Layer(embedding, heads, window, kinds[i % 2], residual) for i in range(layers))
        )
        projection = nn.Linear(embedding, patch**3)
        _start_as_inverses(self.embed, projection)
        if output_norm == "after":
            norm = nn.LayerNorm(patch**3)
            nn.init.constant_(norm.weight, 0.1)
            self.output = nn.Sequential(projection, norm)
        else:
            self.output = nn.Sequential(nn.LayerNorm(embedding), projection)
            if ends == "fixed":
                _start_as_identity(self, patch)

    def forward(self, volume: Tensor) -> Tensor:
        """Volumes `[batch, 1, x, y, z]`, in and out."""
        patches = rearrange(volume, f"{_VOXELS} -> {_PATCHES}", **self.patch)
        check_grid(patches.shape[1:-1], self.window)
        # In 16 bits, the ends alone would round a clean volume to under 60 dB.
        in_float32 = torch.autocast(volume.device.type, enabled=False)
        with in_float32:
            tokens = self.embed(patches)
        tokens = self.core(tokens)
        with in_float32:
            return rearrange(self.output(tokens), f"{_PATCHES} -> {_VOXELS}", **self.patch)


class SwinArt(G2LArt):
    """W-SW-MSA-ART: the same network, with shifted windows in place of G2L."""

    second_kind = "shifted"


@torch.no_grad()
def _start_as_inverses(embed: nn.Linear, projection: nn.Linear) -> None:
    """Spare the network from learning to copy a patch before it can learn to clean one.

    The embedding starts orthogonal, and the projection as its transpose. The embedding's large bias
    keeps a token's variance nearly constant, so that LayerNorm does not erase its brightness.
    """
    nn.init.orthogonal_(embed.weight)
    nn.init.normal_(embed.bias, std=_BIAS)
    projection.weight.copy_(_BIAS * embed.weight.T)
    projection.bias.copy_(-embed.weight.T @ embed.bias)


@torch.no_grad()
def _start_as_identity(network: Any, patch: int) -> None:
    """Make the ends exact inverses, and fix them: their steps alone cost a clean volume 5 dB.

    The embedding holds a patch's cosine coefficients, the lowest first if there is no room for all.
    The last layer's bias puts a huge constant into two spare channels, so that the last norm
    divides every token alike. It also takes out the channels' mean, so the embedding has none.
    """
    embed, (norm, projection), channels = network.embed, network.output, network.embed.out_features
    cosines = fft.dctn(np.eye(patch**3).reshape(-1, *[patch] * 3), axes=(1, 2, 3), norm="ortho")
    order = np.argsort(np.square(np.indices([patch] * 3)).sum(0), axis=None, kind="stable")
    basis = torch.from_numpy(cosines.reshape(patch**3, -1).T[order[: channels - 3]]).float()
    spread = torch.cat([torch.ones(channels - 2, 1), torch.randn(channels - 2, len(basis))], 1)
    mixing = nn.functional.pad(torch.linalg.qr(spread)[0][:, 1:], (0, 0, 2, 0))
    gains = torch.tensor([_GAINS[0]] + [_GAINS[1]] * (len(basis) - 1))[:, None]
    embed.weight.copy_(mixing @ (gains * basis))
    embed.bias.normal_(std=_FIXED_BIAS)
    projection.weight.copy_((mixing @ (basis / gains)).T)
    projection.bias.copy_(-projection.weight @ embed.bias)
    norm.weight.fill_(_ANCHOR * (2 / channels) ** 0.5)
    for layer in network.core:
        for parameter in layer.last_parameters():
            parameter.zero_()
    network.core[-1].features[-1].bias[:2] = torch.tensor([_ANCHOR, -_ANCHOR])
    for end in (embed, network.output):
        end.requires_grad_(False)
