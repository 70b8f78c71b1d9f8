from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import converted, save

from mrmend.cohorts.folds import in_fold
from mrmend.cohorts.split import split, strangers
from mrmend.core.errors import MrmendError


def cohort(subjects, name="p"):
    """Each subject has two scans."""
    return [
        {"subject": f"{name}{n // 2}", "image_id": f"i{n}", "checksum": f"{name}{n}"}
        for n in range(2 * subjects)
    ]


@given(st.integers(2, 6), st.integers(0, 30), st.text("abc", max_size=3))
def test_each_subject_is_tested_once_and_every_fold_has_three_sides(folds, extra, name):
    scans, tested = split(cohort(2 * folds + extra + 2, name), folds), Counter()
    for fold in range(folds):
        sides = {(scan["subject"], scan["split"]) for scan in in_fold(scans, fold)}
        assert len(sides) == len(scans) // 2
        assert {side for _, side in sides} == {"train", "validation", "test"}
        tested.update(subject for subject, side in sides if side == "test")
    assert list(tested.values()) == [1] * (len(scans) // 2)


def test_the_first_of_five_folds_is_the_plain_split_and_repeats_go_round():
    plain, folded = split(cohort(200)), split(cohort(200), 5)
    assert [scan["split"] for scan in in_fold(folded, 5)] == [scan["split"] for scan in plain]


def test_too_few_subjects_and_a_stated_split_are_refused():
    with pytest.raises(MrmendError, match="needs 10 subjects"):
        split(cohort(9), 5)
    with pytest.raises(MrmendError, match="sheet_split"):
        split([scan | {"split": "test"} for scan in cohort(9)], 2)


def test_a_test_set_loses_the_people_whom_the_study_trains_on():
    study = split(cohort(20))
    one_each = {scan["split"]: scan["checksum"] for scan in study}
    other = [{"subject": side, "checksum": checksum} for side, checksum in one_each.items()]
    other += [{"subject": "train", "checksum": "another scan"}, {"subject": "p0", "checksum": "x"}]
    assert [scan["subject"] for scan in strangers(other, study)] == ["test", "p0"]
    assert [scan["subject"] for scan in strangers(other, split(cohort(20), 2))] == ["p0"]


def test_a_t2_cohort_takes_the_t2s_of_a_bids_dataset(tmp_path):
    for seed, name in enumerate(["T1w", "T2w", "part-phase_T2w"]):
        save(tmp_path / f"in/sub-01/anat/sub-01_{name}.nii.gz", seed)
    save(tmp_path / "in/mprage.nii", 4)
    scans, skipped = converted(tmp_path / "in", tmp_path / "out", contrast="T2w")
    assert list(scans) == ["sub-01_T2w"]
    assert sorted(reason[:8] for reason in skipped.values()) == ["it is no", "not a T2", "not a T2"]
