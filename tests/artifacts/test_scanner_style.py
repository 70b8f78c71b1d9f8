"""The scanner style, against closed forms, brute force and real traces of head motion."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import ndimage, stats
from scipy.spatial.transform import Rotation

from mrmend.artifacts import corrupt, replay
from mrmend.artifacts.scanner import head_motion, motion
from mrmend.artifacts.scanner.scene import Protocol, Scene, phase_field
from mrmend.artifacts.scanner.shots import Shots
from mrmend.artifacts.settings import SCANNER
from mrmend.core.errors import MrmendError
from mrmend.core.filters import box
from mrmend.core.shears import Shear
from mrmend.pretraining.head_motion import fit, read_runs

SPACING = (4.0, 4.0, 4.0)
STILL = {
    "nods": 0,
    "degrees": 0,
    "restlessness": 0,
    "swallows": 0,
    "mismatch": [0, 0, 0],
    "seed": 0,
}


@pytest.fixture(scope="module")
def clean(head):
    return torch.from_numpy(head.voxels / 950)


def scanner(name, protocol=None, **parameters):
    protocol = asdict(Protocol(seed=5, **protocol or {}))
    return [{"name": name, "style": "scanner", "protocol": protocol, **parameters}]


def with_poses(monkeypatch, pose_of):
    def poses(numbers, *_, **__):
        return np.array([pose_of(n) for n in numbers], float), np.zeros((len(numbers), 3))

    monkeypatch.setattr(motion, "shot_poses", poses)


@pytest.mark.parametrize("name", SCANNER)
def test_each_artifact_gives_a_magnitude_and_replays_from_json(clean, name):
    brain = clean > 0.3
    result, applied = corrupt(clean, SPACING, 4, [name], style="scanner", brain=brain)
    assert (result.dtype, result.shape) == (torch.float32, clean.shape)
    assert result.min() >= 0
    assert not torch.allclose(result, clean, atol=1e-4)
    assert torch.equal(replay(clean, SPACING, json.loads(json.dumps(applied)), brain), result)


@pytest.mark.cuda
@pytest.mark.parametrize("name", sorted(set(SCANNER) - {"noise", "zipper", "integers"}))
def test_a_gpu_gives_what_the_cpu_gives(clean, name):
    result, applied = corrupt(clean, SPACING, 3, [name], style="scanner", brain=clean > 0.3)
    on_gpu = replay(clean.cuda(), SPACING, applied, clean > 0.3)
    assert on_gpu.is_cuda
    assert ((on_gpu.cpu() - result).abs() > 1e-3).float().mean() < 1e-4


def test_a_record_of_version_0_3_gives_the_voxels_that_it_gave(clean):
    stored = json.loads(Path(__file__).with_name("released_draw.json").read_text())
    result = replay(clean, SPACING, stored["applied"])
    np.testing.assert_allclose(result[8::12, 8::14, 8::14].flatten(), stored["voxels"], atol=1e-5)


def test_what_only_the_scanner_style_has_is_explained(clean):
    with pytest.raises(MrmendError, match="Only the style `scanner` has the artifact 'zipper'"):
        corrupt(clean, SPACING, 0, ["zipper"])
    with pytest.raises(MrmendError, match="needs a mask"):
        corrupt(clean, SPACING, 0, ["stripping"], style="scanner")


def test_noise_is_rician():
    noisy = replay(torch.full((30, 30, 30), 0.15), SPACING, scanner("noise", std=0.1, seed=0))
    assert stats.kstest(noisy.flatten(), stats.rice(1.5, scale=0.1).cdf).pvalue > 0.01


def test_uneven_noise_is_strongest_in_the_middle_and_keeps_its_level_in_the_brain():
    flat = torch.full((48, 56, 48), 10.0)
    noise = replay(flat, SPACING, scanner("noise", std=0.1, seed=0, unevenness=1)) - flat
    radius = 4 * np.linalg.norm(np.indices(flat.shape).T - [23.5, 27.5, 23.5], axis=-1).T
    assert noise[radius < 70].std() == pytest.approx(0.1, rel=0.05)
    assert noise[radius < 25].std() > 1.2 * noise[(radius > 75) & (radius < 90)].std()


def test_each_spike_is_one_point_of_complex_kspace(clean):
    kspace = np.fft.fftshift(np.fft.fftn((clean * phase_field(clean, 5)).numpy()))
    places = [[0.7, 0.2, 0.6], [0.1, 0.55, 0.3]]
    for position in places:
        kspace[tuple((np.array(position) * clean.shape).astype(int))] += 0.1j * clean.numel()
    spikes = [{"position": position, "amplitude": 0.1, "angle": np.pi / 2} for position in places]
    expected = np.abs(np.fft.ifftn(np.fft.ifftshift(kspace)))
    result = replay(clean, SPACING, scanner("spike", spikes=spikes))
    np.testing.assert_allclose(result, expected, atol=1e-5)


@pytest.mark.parametrize("acceleration", [1, 2])
def test_a_still_head_comes_back_as_it_was_from_an_oblique_slab(clean, acceleration):
    protocol = {"direction": (0.05, 0.97, 0.2), "acceleration": acceleration}
    np.testing.assert_allclose(
        replay(clean, SPACING, scanner("motion", protocol, **STILL)), clean, atol=1e-4
    )


@pytest.mark.parametrize("axis", [0, 1])
def test_motion_takes_each_plane_of_kspace_from_its_own_pose(clean, axis, monkeypatch):
    with_poses(monkeypatch, lambda n: [4, -8, 12, 0, 0, 0] if n < -9 else [0] * 6)
    image = clean * phase_field(clean, 5)
    still, moved = (
        np.fft.fft(v, axis=axis) for v in (image, np.roll(image, (1, -2, 3), (0, 1, 2)))
    )
    early = np.fft.fftfreq(image.shape[axis], 1 / image.shape[axis]).round() < -9
    still.swapaxes(0, axis)[early] = moved.swapaxes(0, axis)[early]
    scene = Scene(clean, SPACING, Protocol(axis, readout=1 + axis, acceleration=1))
    result = motion.apply(image, scene, **STILL)
    np.testing.assert_allclose(result, np.fft.ifft(still, axis=axis), atol=1e-4)


@pytest.mark.parametrize("degrees", [(3, 0, 0), (0, -3, 0), (0, 0, 3), (2, -2, 1)])
def test_a_turned_head_is_scipys(clean, degrees):
    image = ndimage.gaussian_filter(np.pad(clean.numpy(), 6), 0.8)
    count, middle = len(image), np.array(image.shape) // 2
    turn = np.cross(np.eye(3), np.radians(degrees))
    planes = Shots(torch.from_numpy(image + 0j).cfloat(), SPACING, 1).planes(
        np.fft.fftfreq(count, 1 / count), np.stack([turn] * count), *np.zeros((2, count, 3))
    )
    result = torch.fft.ifft(planes, dim=0).roll(count // 2, 0).abs().numpy()
    back = Rotation.from_rotvec(degrees, degrees=True).inv().as_matrix()
    expected = ndimage.affine_transform(image, back, middle - back @ middle, order=5)
    # Shears give a turn to first order. At 3°, the rest is θ² / 2 of the head's radius: 0.14 mm.
    shifted = ndimage.shift(image, (0, 0.14 / 4, 0), order=5)
    assert np.linalg.norm(result - expected) < 1.5 * np.linalg.norm(shifted - image)
    assert np.linalg.norm(result - expected) < 0.1 * np.linalg.norm(image - expected)


def test_the_spoiled_planes_lie_across_the_slabs_true_axis(clean, monkeypatch):
    with_poses(monkeypatch, lambda n: [0, 0, 3, 0, 0, 0] if n == 12 else [0] * 6)
    direction = np.array([0, np.cos(0.3), np.sin(0.3)])
    records = scanner("motion", {"direction": direction.tolist(), "acceleration": 1}, **STILL)
    error = (replay(clean, SPACING, records) - clean) * box((clean > 0.3).float(), 4)
    power = np.abs(np.fft.fftn(error.numpy())) ** 2
    rates = np.stack(np.meshgrid(*map(np.fft.fftfreq, clean.shape), indexing="ij"), -1)
    shares = [
        power[np.abs(np.abs(rates @ (way / way[1])) * clean.shape[1] - 12) < 2].sum() / power.sum()
        for way in (direction, direction * [1, 1, -1])
    ]
    assert shares[0] > 0.75 > 0.5 > shares[1]


def test_coils_that_were_calibrated_elsewhere_leave_a_ghost_half_a_field_of_view_away():
    point = torch.zeros(24, 64, 24)
    point[12, 20, 12] = 1
    records = scanner("motion", {"calibration": 0}, **STILL | {"mismatch": [0, 6, 0]})
    line = replay(point, SPACING, records)[12, :, 12]
    assert line.argsort(descending=True)[:2].tolist() == [20, 52]
    assert 0.005 < line[52] < 0.3


def test_wrap_folds_the_head_in_at_the_other_end():
    bar = torch.zeros(8, 50, 8)
    bar[:, 10:40] = torch.linspace(0.5, 1, 30)[:, None]
    result = replay(bar, SPACING, scanner("wrap", beyond=[-20, 16]))
    np.testing.assert_allclose(result[:, 5:9], bar[:, 36:40], atol=1e-5)
    np.testing.assert_allclose(result[:, 10:36], bar[:, 10:36], atol=1e-5)
    assert result[:, 36:].max() < 1e-5


def test_a_zipper_is_one_plane_across_the_readout(clean):
    zipper = scanner("zipper", position=0.5, width=0.3, std=0.2, seed=0)
    errors = (replay(clean, SPACING, zipper) - clean).square().mean((0, 1)).sqrt()
    assert (errors > 0.01).sum() == 1


def test_a_cut_of_kspace_rings_by_gibbs_nine_percent(monkeypatch):
    monkeypatch.setattr("mrmend.artifacts.scanner.process.phase_field", lambda *_: 1 + 0j)
    step = torch.zeros(2, 512, 2)
    step[:, 128:384] = 1
    result = replay(step, SPACING, scanner("interpolation", shares=[1, 0.125, 1]))
    assert result.max() == pytest.approx(1.0895, abs=0.005)


def test_a_shear_is_undone_exactly():
    volume = torch.randn(12, 20, 14, dtype=torch.cfloat, generator=torch.manual_seed(0))
    shear = Shear(volume.shape, 1, (0.1, 1, -0.3))
    torch.testing.assert_close(shear.undo(shear.apply(volume)), volume, atol=1e-5, rtol=0)


def test_both_mixes_the_styles_and_picks_the_same_artifacts(clean):
    small = clean[::4, ::4, ::4]
    draws = [corrupt(small, SPACING, seed, ["noise"], style="both")[1][0] for seed in range(60)]
    assert 20 <= sum("style" in draw for draw in draws) <= 40
    for seed in range(10):
        first, second = (corrupt(small, SPACING, seed, style=s)[1] for s in ("torchio", "scanner"))
        assert [a["name"] for a in first] == [a["name"] for a in second]


def test_the_model_of_head_motion_is_the_fit_of_real_traces_and_moves_as_they_do(real_data):
    runs = read_runs(real_data / "motion_traces")
    for name, values in fit(runs).items():
        np.testing.assert_allclose(
            json.loads(head_motion.MODEL.read_text())[name], values, atol=2e-4
        )

    def quantiles(traces):
        steps = [np.abs(np.diff(trace, axis=0)).sum(1) for trace in traces]
        sizes = [
            (s.mean(), s.max(), np.ptp(t, axis=0).max()) for s, t in zip(steps, traces, strict=True)
        ]
        return np.percentile(sizes, [10, 50, 90], axis=0)

    random = np.random.default_rng(0)
    drawn = quantiles([head_motion.trace(random, 135) for _ in range(500)])
    np.testing.assert_allclose(drawn, quantiles([run[:135] for run in runs]), rtol=0.4)
