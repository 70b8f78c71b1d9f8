import nibabel
import numpy as np
import pytest
import torch

from mrmend.artifacts import replay
from mrmend.correction import Corrector
from mrmend.scans.phantom import phantom
from mrmend.scans.volume import Volume


@pytest.fixture(scope="session")
def corrector():
    return Corrector()


@pytest.fixture(scope="session")
def clean():
    head = phantom(2, voxel_mm=3)[0]
    return Volume(head.voxels.astype(np.float32), head.affine)


@pytest.fixture(scope="session")
def noisy(clean):
    noise = {"name": "noise", "style": "scanner", "phase": 0, "std": 70.0, "seed": 0}
    return Volume(replay(torch.from_numpy(clean.voxels), (3, 3, 3), [noise]).numpy(), clean.affine)


@pytest.fixture(scope="session")
def store():
    def write(path, volume):
        path.parent.mkdir(parents=True, exist_ok=True)
        nibabel.save(nibabel.Nifti1Image(volume.voxels, volume.affine), path)
        return path

    return write
