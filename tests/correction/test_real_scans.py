"""The shipped weights on real heads of the test split, and on other kinds of scan."""

import numpy as np
import pytest
import torch
from scipy import ndimage
from support import read_tsv

from mrmend.artifacts import corrupt, replay
from mrmend.artifacts.reference import corrupt_with_torchio
from mrmend.brainmask.strip import strip
from mrmend.cohorts.split import side_of
from mrmend.core.head import intensity_scale
from mrmend.core.metrics import psnr
from mrmend.correction import correct
from mrmend.mend.networks import refiner
from mrmend.networks import tiling
from mrmend.scans.io import read_scan
from mrmend.scans.volume import Volume


@pytest.fixture(scope="module")
def paths(real_data):
    """Subjects that no weights trained on come first."""
    return sorted((real_data / "ixi").iterdir(), key=lambda p: (side_of(p.name[:6]) == "train", p))


def unit(path):
    scan = read_scan(path).to_ras()
    return torch.from_numpy(scan.voxels / intensity_scale(scan.voxels)).contiguous(), scan


def score(voxels, clean):
    return psnr(float((torch.as_tensor(np.ascontiguousarray(voxels)) - clean).square().mean()))


def test_six_moved_scans_among_forty_rank_first(paths, tmp_path, store):
    moved = set()
    for index, path in enumerate(paths[:40]):
        volume, scan = unit(path)
        if index % 7 == 0:
            small = {"name": "motion", "style": "scanner", "phase": index, "seed": index}
            small |= {"axis": index % 4 // 2, "amplitude": 1.5}
            sudden = index % 21 == 0
            volume = (
                corrupt_with_torchio(volume, scan.spacing, index, ["motion"])[0]
                if sudden
                else replay(volume, scan.spacing, [small])
            )
            moved.add(f"{index}.nii")
        store(tmp_path / "in" / f"{index}.nii", Volume(volume.numpy(), scan.affine))
    correct(tmp_path / "in", tmp_path / "out")
    rows = read_tsv(tmp_path / "out" / "review.tsv")
    assert {row["scan"] for row in rows[:6]} == moved
    assert {row["verdict"] for row in rows[:6]} == {"still degraded"}
    assert sum(row["verdict"] == "still degraded" for row in rows[6:]) <= 2


@pytest.mark.parametrize(
    ("name", "gain"), [("noise", 5), ("motion", 1.5), ("anisotropy", 0.7), ("blur", 5)]
)
def test_the_learned_stages_gain(paths, corrector, name, gain):
    clean, scan = unit(paths[1])
    spoiled, _ = corrupt_with_torchio(clean, scan.spacing, 1, [name])
    result, _ = corrector.network.repair(spoiled, scan.spacing, [name], native=True)
    assert score(result, clean) > score(spoiled, clean) + gain


def test_a_bias_field_is_taken_out(paths, corrector):
    clean, scan = unit(paths[1])
    fields = [corrupt_with_torchio(clean, scan.spacing, seed, ["bias"])[0] for seed in (1, 2)]
    flat = [corrector.network.repair(each, scan.spacing, ["bias"], True)[0] for each in fields]
    before, after = ((a / b)[clean > 0.2].log().std() for a, b in (fields, flat))
    assert after < 0.4 * before


@pytest.mark.parametrize("factor", [0.4, 1.6])
def test_a_small_lesion_keeps_its_contrast(real_data, corrector, factor):
    """6 mm across, in the white matter of a 1 mm head that the weights never saw."""
    whole, scan = unit(real_data / "other_t1" / "colin27_ch2_1mm_T1w.nii.gz")
    clean = whole[84:148, :, 72:136].contiguous()
    ball = np.linalg.norm(np.indices(clean.shape).T - [32, 112, 32], axis=-1).T <= 3
    patient = torch.where(torch.from_numpy(ball), clean * factor, clean)
    noise = [{"name": "noise", "style": "scanner", "phase": 0, "std": 0.04, "seed": 0}]
    ill, well = (
        corrector.network.repair(replay(v, scan.spacing, noise), scan.spacing, ["noise"], True)[0]
        for v in (patient, clean)
    )
    core = ndimage.binary_erosion(ball)
    assert 0.9 < (ill - well)[core].mean() / (patient - clean)[core].mean() < 1.1


def test_t2_stripped_and_other_gammas_get_at_most_a_smooth_field(paths, real_data, corrector):
    clean, scan = unit(paths[3])
    scans = [
        read_scan(real_data / "t2" / "arc_M2265_stroke_1mm_T2w.nii.gz"),
        Volume(scan.voxels * strip(scan, "builtin").voxels, scan.affine),
        Volume(corrupt(clean, scan.spacing, 1, ["gamma"])[0].numpy(), scan.affine),
    ]
    for each in scans:
        assert set(corrector(each)[1]["artifacts"]) <= {"bias"}


def test_tiles_leave_no_seams(paths, corrector, monkeypatch):
    noisy = unit(paths[0])[0] + 0.1 * torch.randn(90, 120, 120, generator=torch.manual_seed(0))
    task = refiner.Task("noise", 0.1, 2.0)
    with torch.no_grad():
        whole = corrector.network.refiner.restore(noisy, task)
        monkeypatch.setattr(tiling, "TILE_VOXELS", 800_000)
        assert len(tiling.tiles(noisy.shape)) > 2
        assert (corrector.network.refiner.restore(noisy, task) - whole).abs().max() < 0.005
