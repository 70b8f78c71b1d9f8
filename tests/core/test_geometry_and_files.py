import hashlib
import itertools

import numpy as np
import pytest
import torch
from support import read_tsv

from mrmend.core.files import atomic, write_tsv
from mrmend.core.geometry import apply_along, contiguous, interpolation_matrix
from mrmend.core.hashing import derive_seed
from mrmend.core.head import intensity_scale


@pytest.mark.parametrize("wrap", [np.asarray, torch.from_numpy])
@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("batch", [(), (2,)])
def test_a_banded_product_equals_the_dense_one(batch, axis, wrap):
    random = np.random.default_rng(axis)
    volume, axis = random.random((*batch, 70, 45, 66), np.float32), axis + len(batch)
    matrix = np.triu(np.tril(random.random((110, volume.shape[axis])), 3), -3)
    expected = np.moveaxis(np.tensordot(matrix, volume, (1, axis)), 0, axis)
    np.testing.assert_allclose(apply_along(matrix, wrap(volume), axis), expected, atol=1e-5)


def test_interpolation_reproduces_a_parabola_and_damps_what_would_alias():
    line, positions = np.arange(40.0), np.linspace(5, 30, 17)
    np.testing.assert_allclose(interpolation_matrix(positions, 40) @ line**2, positions**2)
    stripes = (-1.0) ** line
    assert np.abs(interpolation_matrix(np.arange(8, 32, 2.0), 40, 2) @ stripes).max() < 0.01


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_any_layout_becomes_contiguous(order):
    volume = np.arange(5 * 6 * 14).reshape(5, 6, 14).transpose(order)[::-1, :, ::2]
    assert contiguous(volume).flags.c_contiguous
    np.testing.assert_array_equal(contiguous(volume), volume)


def test_the_intensity_scale_is_numpys_percentile():
    random = np.random.default_rng(0)
    misleading = random.random(50_500)
    misleading[::101] += 10 * random.random(500)  # The quick sample is all brighter than the rest.
    shapes = [1, 2, 150, (40, 50), (61, 70, 53)]
    volumes = [random.gamma(2, size=shape).T for shape in shapes]
    for volume in (*volumes, volumes[-1].round(), np.ones(999), misleading):
        assert intensity_scale(volume) == pytest.approx(np.percentile(volume, 99.9), rel=1e-9)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "a.nii.gz").write_text("old")
    with pytest.raises(OSError), atomic(path) as partial:
        partial.write_text("half")
        raise OSError
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_text_stays_text_in_tables(tmp_path):
    write_tsv(tmp_path / "t.tsv", "abc", [{"a": "=1+1", "b": 'x\t"y"\nz', "c": -0.5}])
    assert read_tsv(tmp_path / "t.tsv") == [{"a": "'=1+1", "b": 'x\t"y"\nz', "c": "-0.5"}]


def test_seeds_never_change():
    """Stored test sets and splits depend on this value, which is SHA-256 of the JSON list."""
    expected = hashlib.sha256(b'["split", "IXI012"]').hexdigest()[:15]
    assert derive_seed("split", "IXI012") == int(expected, 16)
