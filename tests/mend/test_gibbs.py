import numpy as np
import pytest
import torch

from mrmend.mend.native import gibbs
from mrmend.mend.native.gibbs import unring


def truncated_box(*sides):
    """A box from its exact spectrum, cut to the grid; the box; and all but its edges."""
    lines = []
    for length, start, end in sides:
        k, x = np.fft.fftfreq(length), np.arange(length)
        spectrum = (
            (end - start) * np.sinc(k * (end - start)) * np.exp(-1j * np.pi * k * (start + end))
        )
        away = (abs(x - start) > 1.5) & (abs(x - end) > 1.5)
        lines.append((np.fft.ifft(spectrum).real, (x > start) & (x < end), away))
    ringing, box, away = (np.einsum("i,j,k", *parts) for parts in zip(*lines, strict=True))
    return torch.from_numpy(ringing).float(), torch.from_numpy(box).float(), torch.from_numpy(away)


BOX = (64, 15.3, 45.6), (63, 12.45, 50.2), (60, 20.7, 41.4)


def test_a_truncated_box_stops_ringing_and_keeps_its_edges():
    ringing, box, away = truncated_box(*BOX)
    result = unring(ringing)
    assert (result - box)[away].norm() < (ringing - box)[away].norm() / 3
    assert result.max() - 1 < (ringing.max() - 1) / 2
    assert result.sum() == pytest.approx(float(ringing.sum()), rel=0.01)
    for axis in range(3):
        assert result.diff(dim=axis).max() > 0.55


def test_the_axes_are_treated_alike():
    ringing, _, _ = truncated_box(*BOX)
    turned = unring(ringing.permute(2, 0, 1)).permute(1, 2, 0)
    assert (turned - unring(ringing)).abs().mean() < 1e-4


def test_a_smooth_volume_is_hardly_changed():
    x, y, z = torch.meshgrid([torch.linspace(-3, 3, 48)] * 3, indexing="ij")
    blob = torch.exp(-(x**2 + y**2 + z**2))
    assert (unring(blob) - blob).abs().max() < 0.005


@pytest.mark.parametrize("shape", [(16, 17, 1), (3, 20, 9), (1, 1, 1)])
def test_thin_volumes_keep_their_level(shape):
    assert torch.allclose(unring(torch.full(shape, 2.0)), torch.full(shape, 2.0), atol=1e-4)


def test_the_size_of_the_blocks_does_not_matter(monkeypatch):
    volume = torch.rand(20, 21, 22, generator=torch.manual_seed(0))
    whole = unring(volume)
    monkeypatch.setattr(gibbs, "_BLOCK", 1)
    assert (unring(volume) - whole).abs().mean() < 1e-4
