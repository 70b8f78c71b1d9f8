import numpy as np
import pytest
import torch

from mrmend.artifacts import corrupt, ghosting
from mrmend.mend.stages import ghosting as stage
from mrmend.mend.stages.base import Case
from mrmend.quality import ghosts
from mrmend.scans.phantom import phantom

SPACING = (2.5, 2.5, 2.5)


@pytest.fixture(scope="module")
def scan():
    volume, brain = phantom(1, voxel_mm=2.5)
    return torch.from_numpy(volume.voxels / np.float32(700)), torch.from_numpy(brain > 0)


@pytest.mark.parametrize("air", [True, False])
@pytest.mark.parametrize("shift", [(14, 0, 0), (0, 25, 6), (0, 0, -46)])
def test_a_copy_is_placed_and_sized(scan, shift, air):
    clean, brain = scan
    spoiled = (clean + 0.1 * clean.roll(shift, (0, 1, 2))) * (air | (clean > 0.08))
    value, details = ghosts.measure(spoiled, SPACING, brain)
    # The scalp casts the plainest ghost, and much of it is masked out with the air.
    assert (0.07 if air else 0.035) < value < 0.13
    assert details["axis"] == np.abs(shift).argmax()
    assert details["shift_mm"] == pytest.approx(2.5 * np.linalg.norm(shift), abs=1.5)


def test_the_number_grows_with_the_ghost(scan):
    clean, brain = scan
    copy = clean.roll(20, 1)
    values = [ghosts.measure(clean + a * copy, SPACING, brain)[0] for a in (0, 0.012, 0.05, 0.2)]
    assert values == sorted(values)
    assert values[1] < ghosts.DOUBTFUL < values[2] < ghosts.BAD < values[3]


def test_a_comb_is_found(scan):
    comb = ghosts.find_comb(ghosting.apply(scan[0], SPACING, 5, 1, 0.6))
    assert comb == (1, 5, pytest.approx(0.6, abs=0.08))
    assert ghosts.find_comb(scan[0]) is None


def test_repair_never_worsens_the_ghosts_of_a_magnitude(scan):
    clean, brain = scan
    assert stage.repair(clean, Case(SPACING, True, None)) is None
    gains = []
    for seed in range(6):
        spoiled, _ = corrupt(clean, SPACING, seed, ["ghosting"], style="scanner")
        if repair := stage.repair(spoiled, Case(SPACING, True, None)):
            before, after = ((each - clean)[brain].norm() for each in (spoiled, repair.volume))
            gains.append(float(before / after))
    assert len(gains) >= 2
    assert min(gains) > 1
