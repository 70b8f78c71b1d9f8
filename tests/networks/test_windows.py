"""The windows against the paper's Figures 3 to 5."""

import numpy as np
import pytest
import torch

from mrmend.core.errors import MrmendError
from mrmend.figures.windows import g2l_function, window_ids
from mrmend.networks import merge, partition


def test_figure_3():
    matrix = torch.arange(64).view(8, 8)
    gathered = g2l_function(matrix, 2)
    corner = [0, 2, 4, 6, 16, 18, 20, 22, 32, 34, 36, 38, 48, 50, 52, 54]
    assert gathered[:4, :4].flatten().tolist() == corner
    assert torch.equal(g2l_function(gathered, 4), matrix)


def test_figure_4():
    local, shifted, g2l = (window_ids(16, 4, kind) for kind in ("local", "shifted", "g2l"))
    assert local[shifted == 0].unique().tolist() == [0, 1, 4, 5]
    assert len(shifted.unique()) == 25  # The mask cuts the 16 rolled windows along both seams.
    for window in range(16):
        assert local[g2l == window].sort().values.tolist() == list(range(16))


@pytest.mark.parametrize(
    ("side", "window", "dims"), [(16, 4, 2), (8, 4, 2), (12, 2, 2), (8, 2, 3), (12, 4, 3)]
)
def test_figure_5(side, window, dims):
    """Local ids are a Kronecker product; G2L ids swap window and place on each axis."""
    count = side // window
    local = np.kron(np.arange(count**dims).reshape((count,) * dims), np.ones((window,) * dims, int))
    swap = np.arange(2 * dims).reshape(dims, 2)[:, ::-1].ravel()
    g2l = local.reshape((count, window) * dims).transpose(swap).reshape(local.shape)
    for kind, ids in (("local", local), ("g2l", g2l)):
        windows = partition(torch.from_numpy(ids)[None, ..., None], kind, window)
        assert torch.equal(
            windows[..., 0], torch.arange(count**dims)[:, None].expand(-1, window**dims)
        )


@pytest.mark.parametrize("kind", ["local", "shifted", "g2l"])
@pytest.mark.parametrize("grid", [(8, 12), (4, 8, 12)])
def test_merge_undoes_partition_and_batches_stay_apart(kind, grid):
    tokens = torch.randn(2, *grid, 3)
    windows = partition(tokens, kind, 4)
    assert torch.equal(merge(windows, kind, 4, grid), tokens)
    assert torch.equal(windows[: len(windows) // 2], partition(tokens[:1], kind, 4))


def test_bad_windows_are_refused():
    with pytest.raises(MrmendError, match="does not divide"):
        partition(torch.zeros(1, 6, 6, 1), "g2l", 4)
    with pytest.raises(MrmendError, match="Valid choices"):
        partition(torch.zeros(1, 8, 8, 1), "global", 4)
