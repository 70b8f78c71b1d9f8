"""A table of real pairs, on real heads."""

import pytest

from mrmend.core.errors import MrmendError
from mrmend.evaluation.pair_set import register_shard


def test_two_different_people_are_no_pair(real_data, tmp_path):
    first, second = (
        real_data / "ixi" / name
        for name in ("IXI034-HH-1260_T1.nii.gz", "IXI039-HH-1261_T1.nii.gz")
    )
    (table := tmp_path / "pairs.csv").write_text(f"subject,corrupted,clean\np,{first},{second}\n")
    with pytest.raises(MrmendError, match="not of one person"):
        register_shard(table, tmp_path / "cohort.json", 0, 1, 64, tmp_path, tmp_path / "out.json")
