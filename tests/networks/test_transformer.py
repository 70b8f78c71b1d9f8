import pytest
import torch
from support import small_recipe

from mrmend.core.config import PIPELINE, read_config
from mrmend.core.errors import MrmendError
from mrmend.networks.art import Layer
from mrmend.networks.attention import WindowAttention
from mrmend.networks.registry import build
from mrmend.study.models import models_of
from mrmend.study.settings import resolve


def attention_by_definition(layer, tokens):
    """Attention among all tokens, with the window as a mask and one Shaw vector for each pair."""
    grid, window = torch.tensor(tokens.shape[1:-1]), layer.window
    position = torch.cartesian_prod(*map(torch.arange, grid.tolist()))
    if layer.kind == "g2l":
        group, place = position % (grid // window), position // (grid // window)
    else:
        shift = (layer.kind == "shifted") * (grid > window) * (window // 2)
        group, place = (position - shift).div(window, rounding_mode="floor"), position
    allowed = (group[:, None] == group[None]).all(dim=-1)
    offset = (place[None] - place[:, None] + window - 1).clamp(0, 2 * window - 2)
    vectors = sum(layer.offsets[axis, offset[..., axis]] for axis in range(3))
    q, k, v = (
        layer.qkv(layer.norm(tokens.flatten(1, 3))).unflatten(-1, (3, layer.heads, -1)).unbind(2)
    )
    logits = torch.einsum("bihd,bjhd->bhij", q, k) + torch.einsum("bihd,ijd->bhij", q, vectors)
    weights = (logits / q.shape[-1] ** 0.5).masked_fill(~allowed, -torch.inf).softmax(dim=-1)
    mixed = torch.einsum("bhij,bjhd->bihd", weights, v).flatten(2)
    return layer.projection(layer.head_norm(mixed)).view_as(tokens)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("kind", ["local", "shifted", "g2l"])
def test_fused_attention_equals_its_definition(kind, device):
    torch.manual_seed(0)
    layer, tokens = WindowAttention(12, 2, 4, kind), torch.randn(2, 8, 4, 12, 12)
    torch.nn.init.normal_(layer.offsets)
    expected = attention_by_definition(layer, tokens)
    (gradient,) = torch.autograd.grad(expected.square().sum(), layer.offsets)
    actual = layer.to(device)(tokens.to(device))
    torch.testing.assert_close(actual.cpu(), expected, atol=1e-4, rtol=0)
    (ours,) = torch.autograd.grad(actual.square().sum(), layer.offsets)
    torch.testing.assert_close(ours.cpu(), gradient, atol=1e-2, rtol=1e-3)
    with torch.autocast(device, torch.bfloat16):
        assert (layer(tokens.to(device)).cpu() - expected).abs().mean() < 0.02


def shipped_grids():
    grids = set()
    for path in (PIPELINE / "config").glob("*.yaml"):
        given = read_config(path) | {"data": "ixi", "models": ["g2l"]}
        given["resolutions"] = [32, 64, 128, 256] if path.stem == "config" else given["resolutions"]
        settings = resolve(given)
        for size in settings["resolutions"]:
            arguments = models_of(settings)["g2l"].recipe(settings, size, 0)["arguments"]
            grids.add((size // arguments["patch"], arguments["window"]))
    return sorted(grids)


def share_reached(side, window, second):
    torch.manual_seed(0)
    layers = torch.nn.Sequential(
        *(Layer(4, 1, window, kind, "single") for kind in ("local", second))
    )
    tokens = torch.randn(1, side, side, side, 4, requires_grad=True)
    layers(tokens)[0, 1, side // 2, -1].square().sum().backward()
    return float(tokens.grad.any(dim=-1).float().mean())


@pytest.mark.parametrize(("side", "window"), shipped_grids())
def test_one_local_and_one_g2l_layer_connect_all_tokens(side, window):
    assert share_reached(side, window, "g2l") == 1


def test_shifted_windows_and_oversized_grids_do_not():
    assert share_reached(16, 4, "shifted") < 0.2
    assert share_reached(32, 4, "g2l") == 1 / 8


def test_the_network_refuses_a_grid_that_it_cannot_connect():
    network = build("g2l", small_recipe("g2l").arguments)
    with pytest.raises(MrmendError, match="disconnected"):
        network(torch.zeros(1, 1, 128, 16, 16))


def test_g2l_and_swin_differ_in_their_second_attention_alone():
    networks = []
    for name in ("g2l", "swin"):
        torch.manual_seed(0)
        networks.append(build(name, small_recipe(name).arguments))
    torch.testing.assert_close(*(network.state_dict() for network in networks))
    kinds = [[layer.attention.kind for layer in network.core] for network in networks]
    assert kinds == [["local", "g2l"], ["local", "shifted"]]


def test_there_is_no_input_skip_and_the_printed_norm_fixes_each_patch():
    volume, arguments = torch.rand(1, 1, 16, 16, 16), small_recipe("g2l").arguments
    network = build("g2l", arguments)
    torch.nn.init.zeros_(network.embed.weight)
    assert torch.equal(network(volume), network(2 * volume))
    output = build("g2l", arguments | {"output_norm": "after", "residual": "double"})(volume)
    assert torch.nn.functional.avg_pool3d(output, 4).abs().max() < 1e-5


@pytest.mark.parametrize("residual", ["single", "double"])
@pytest.mark.parametrize("half", [False, True])
def test_with_fixed_ends_it_starts_as_the_identity(residual, half):
    torch.manual_seed(0)
    arguments = small_recipe("g2l").arguments | {"embedding": 68, "residual": residual}
    network, volume = build("g2l", arguments), 2 * torch.rand(1, 1, 16, 16, 16)
    with torch.autocast("cpu", enabled=half):
        torch.testing.assert_close(network(volume), volume, atol=1e-4, rtol=0)


def test_a_narrow_embedding_keeps_the_smooth_part_of_each_patch():
    network = build("g2l", small_recipe("g2l").arguments | {"embedding": 16})
    ramp = torch.linspace(0, 1, 16).expand(1, 1, 16, 16, 16)
    torch.testing.assert_close(network(ramp), ramp, atol=0.015, rtol=0)
