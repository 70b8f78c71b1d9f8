"""W-G2L-ART and its shifted-window ablation (Van der Goten and Smith 2022)."""

import torch
from einops import rearrange
from torch import Tensor, nn

from mrmend.networks.attention import WindowAttention
from mrmend.networks.windows import check_grid

_VOXELS, _PATCHES = "b 1 (x i) (y j) (z k)", "b x y z (i j k)"
_BIAS = 0.5  # The SD of the embedding's first bias. This start was chosen on validation subjects.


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
        for last in (self.features[-1], *([] if self.single else [self.attention.projection])):
            for parameter in last.parameters():
                parameter.data.mul_(0.02)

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

    def forward(self, volume: Tensor) -> Tensor:
        """Volumes `[batch, 1, x, y, z]`, in and out."""
        patches = rearrange(volume, f"{_VOXELS} -> {_PATCHES}", **self.patch)
        check_grid(patches.shape[1:-1], self.window)
        tokens = self.core(self.embed(patches).float())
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
