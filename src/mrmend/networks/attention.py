"""Multi-head attention within windows, with relative positions and Swin's masks, fused.

Shaw et al. (2018) add a learned vector to each key, chosen by its offset from the query:

    logit(i, j) = q_i · (k_j + a[x_j - x_i] + b[y_j - y_i] + c[z_j - z_i]) / sqrt(d)

For one query, the added term takes only W values along each axis. Those 3W values are appended to
the query, and the key's one-hot coordinates to the key, so that their plain dot product holds the
term. Swin's mask is also a condition on each axis, and is added to the same values. The fused
kernel therefore runs with no W³ × W³ bias or mask in memory.
"""

from collections.abc import Sequence

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from mrmend.networks.windows import merge, partition, shifts

_MASKED = -1e4  # exp() of this is 0, and it fits float16.
_PLAIN_LOGITS = 2**27  # The most logits that the plain products may hold: 256 MB.


class WindowAttention(nn.Module):
    """LayerNorm, attention in windows of one `kind`, LayerNorm, and the projection of the heads."""

    coordinates: Tensor

    def __init__(self, channels: int, heads: int, window: int, kind: str) -> None:
        super().__init__()
        self.heads, self.window, self.kind = heads, window, kind
        self.norm = nn.LayerNorm(channels)
        self.qkv = nn.Linear(channels, 3 * channels)
        self.offsets = nn.Parameter(0.02 * torch.randn(3, 2 * window - 1, channels // heads))
        self.head_norm = nn.LayerNorm(channels)
        self.projection = nn.Linear(channels, channels)
        coordinates = torch.cartesian_prod(*[torch.arange(window)] * 3)
        self.register_buffer("coordinates", coordinates, persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        """`[batch, x, y, z, channels]`, in and out."""
        grid = tokens.shape[1:-1]
        windows = partition(self.norm(tokens), self.kind, self.window)
        split = rearrange(self.qkv(windows), "w n (part h d) -> part w n h d", part=3, h=self.heads)
        query, key, value = split.unbind()
        width = query.shape[-1]

        places = torch.arange(self.window, device=tokens.device)
        offset = places - self.coordinates[..., None] + self.window - 1
        vectors = self.offsets[torch.arange(3, device=tokens.device)[:, None], offset].flatten(1, 2)
        terms = torch.einsum("wnhd,nud->wnhu", query, vectors).to(query.dtype)
        if self.kind == "shifted":
            mask = _MASKED * shifted_mask(self.coordinates, self.window, grid).to(terms.dtype)
            terms = (terms.unflatten(0, (len(tokens), -1)) + mask[:, :, None]).flatten(0, 1)
        one_hot = (self.coordinates[..., None] == places).flatten(1).to(key.dtype)

        # Fused kernels want one width for all three, and a multiple of 8.
        padded = -(-(width + 3 * self.window) // 8) * 8
        query, key, value = (
            _join(parts, padded).transpose(1, 2)
            for parts in ([query, terms], [key, one_hot[:, None].expand_as(terms)], [value])
        )
        mixed = rearrange(_attend(query, key, value, width), "w h n d -> w n (h d)")
        return merge(self.projection(self.head_norm(mixed)), self.kind, self.window, grid)


def shifted_mask(coordinates: Tensor, window: int, grid: Sequence[int]) -> Tensor:
    """`[windows, tokens, dims × window]`: True where a token may not see that place on that axis.

    The last window along an axis holds tokens from both of its ends, which must not meet.
    """
    device = coordinates.device
    index = torch.cartesian_prod(*(torch.arange(side // window, device=device) for side in grid))
    last = index == torch.tensor(grid, device=device) // window - 1
    seam = window - torch.tensor(shifts(window, grid), device=device)[:, None]
    apart = (coordinates[..., None] >= seam) != (torch.arange(window, device=device) >= seam)
    return (last[:, None, :, None] & apart).flatten(2)


def _attend(query: Tensor, key: Tensor, value: Tensor, width: int) -> Tensor:
    logits = query.shape[:-1].numel() * key.shape[-2]
    if query.is_cpu and query.dtype == torch.bfloat16 and logits <= _PLAIN_LOGITS:
        # A CPU's fused bf16 backward pass takes 2 to 5 times as long as the plain products.
        return ((query * width**-0.5) @ key.mT).softmax(dim=-1) @ value[..., :width]
    return functional.scaled_dot_product_attention(query, key, value, scale=width**-0.5)[
        ..., :width
    ]


def _join(parts: list[Tensor], width: int) -> Tensor:
    missing = width - sum(part.shape[-1] for part in parts)
    return torch.cat([*parts, parts[0].new_zeros(()).expand(*parts[0].shape[:-1], missing)], -1)
