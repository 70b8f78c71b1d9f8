"""One person is never on both sides of the split."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import converted, save, save_dicom

from mrmend.cohorts.pseudonyms import SALT_FILE, pseudonym
from mrmend.cohorts.split import SIDES, side_of, split
from mrmend.cohorts.subjects import guess_subject
from mrmend.cohorts.visits import possible_visits
from mrmend.core.errors import MrmendError
from mrmend.core.hashing import digest

words = st.text("abcdefghijklmnopqrstuvwxyz", min_size=1, max_size=5)
numbers = st.lists(st.integers(0, 999), min_size=3, max_size=15, unique=True)
labels = st.builds("{}{}".format, words, st.sampled_from(["", "1", "06", "24"]))
LAYOUTS = ["{p}_{v}", "{p}-{v}_T1", "{v}/{p}", "{p}/{v}/T1", "{v}_{p}", "site/{p}.{v}", "{p}{v}"]


@given(
    words, numbers, st.lists(labels, min_size=2, max_size=4, unique=True), st.sampled_from(LAYOUTS)
)
def test_visits_by_any_words_are_one_subject_or_noticed(prefix, people, visits, layout):
    scans = [[layout.format(p=f"{prefix}{n:03}", v=visit) for visit in visits] for n in people]
    subjects = [set(map(guess_subject, own)) for own in scans]
    assert all(len(own) == 1 for own in subjects) or possible_visits(set().union(*subjects))


@given(words, numbers, st.sampled_from(["{}{}", "{}_{}", "{}-{:03}_bl", "{0}{1}/{0}{1}_brain"]))
def test_numbered_people_are_not_visits(prefix, people, layout):
    assert not possible_visits(guess_subject(layout.format(prefix, n)) for n in people)


@pytest.mark.parametrize(
    ("names", "noticed"),
    [
        ("p1_bl p2_bl p3_bl p3_m12", True),
        ("p1 p2 p3 p3_2", True),
        ("OAS30001_MR_d0129 OAS30001_MR_d0757 OAS30002_MR_d0371 OAS30003_MR_d0558", True),
        ("ann_spring ann_autumn bo_spring bo_autumn", True),
        (" ".join(f"E{17 * n}_p{n // 2}" for n in range(12)), True),
        ("p1_bl p2_m12 p3_bl p4_m12 p5_bl", False),
        ("patient_1 patient_2 patient_3 control_4 control_5 control_6", False),
        ("site1_001 site1_002 site1_003 site2_004 site2_005 site2_006", False),
        ("ann bo cy di", False),
        (" ".join(digest(n) for n in range(300)), False),
    ],
)
def test_which_names_could_be_visits(names, noticed):
    assert bool(possible_visits(names.split())) == noticed


def test_visits_stop_a_conversion_until_the_user_says_who_is_who(tmp_path):
    for index in range(6):
        save(tmp_path / "in" / f"p{index // 2}_{'bl' if index % 2 else 'm12'}.nii", index)
    message = r"(?s)p0_bl\.nii, p0_m12\.nii.*subject_pattern.*sample sheet"
    with pytest.raises(MrmendError, match=message):
        converted(tmp_path / "in", tmp_path / "out")
    (tmp_path / "some.tsv").write_text("path\tsubject\np0_bl.nii\tA\np1_bl.nii\tB\np2_bl.nii\tC")
    with pytest.raises(MrmendError, match="visits"):
        converted(tmp_path / "in", tmp_path / "out", sample_sheet=str(tmp_path / "some.tsv"))
    for pattern, count in (("^([^_]+)_", 3), (".+", 6)):
        scans, _ = converted(tmp_path / "in", tmp_path / "out", subject_pattern=pattern)
        assert len({row["subject"] for row in scans.values()}) == count
    assert len(converted(tmp_path / "out", tmp_path / "again")[0]) == 6


def scan(index, subject, **more):
    return {
        "image_id": f"s{index}",
        "source": "",
        "checksum": digest(index),
        "subject": subject,
    } | more


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 40)), min_size=3, max_size=25))
def test_no_person_and_no_volume_is_on_two_sides(rows):
    scans = [scan(i, f"p{who}", checksum=str(volume)) for i, (who, volume) in enumerate(rows)]
    scans += [scan(100 + n, f"q{n}") for n in range(3)]
    sides = {row["scan"]: row["split"] for row in split(scans)}
    assert set(sides.values()) == set(SIDES)
    for key in ("subject", "checksum"):
        placed = {(each[key], sides[each["image_id"]]) for each in scans}
        assert len(placed) == len({each[key] for each in scans})


@given(st.lists(st.sampled_from([*SIDES, ""]), max_size=20))
def test_stated_sides_hold(more):
    stated = [*SIDES, *more]
    sides = {
        r["scan"]: r["split"]
        for r in split([scan(i, f"p{i}", split=s) for i, s in enumerate(stated)])
    }
    assert sides == {f"s{i}": side or side_of(f"p{i}") for i, side in enumerate(stated)}


def test_a_sheet_gives_sides_and_contradictions_are_named(tmp_path):
    for index, name in enumerate("abcd"):
        save(tmp_path / "in" / f"{name}.nii", index)

    def sides(*rows):
        (sheet := tmp_path / "sheet.csv").write_text("\n".join(["File;Subject;Split", *rows]))
        scans, _ = converted(tmp_path / "in", tmp_path / "out", sample_sheet=str(sheet))
        return [row["split"] for row in split(list(scans.values()))]

    assert sides("a;A;Test", "b;A;", "c;C;val", "d;D;Training") == [
        "test",
        "test",
        "validation",
        "train",
    ]
    assert sorted(sides("a;A;test", "b;B;train", "c;C;train", "d;D;train")) == [
        "test",
        "train",
        "train",
        "validation",
    ]
    for rows, cause in [
        (["a;A;test", "b;a;train"], "line 3.*two sides"),
        (["a;A;fold 2"], "line 2.*should be train"),
        ([f"{n};{n};train" for n in "abcd"], "no subject for the test side"),
    ]:
        with pytest.raises(MrmendError, match=cause):
            sides(*rows)


def test_a_salt_changes_names_and_never_sides():
    salts = (b"one salt of enough length", b"another salt of enough length")
    named = [[pseudonym(f"MRN{n}", salt) for n in range(4)] for salt in salts]
    unsalted = [pseudonym(f"MRN{n}", None)["subject"] for n in range(4)]
    assert len({*unsalted, *(each["subject"] for own in named for each in own)}) == 12
    assert [each["hashed_split"] for each in named[0]] == list(map(side_of, unsalted))
    first, second = (
        {row["scan"]: row["split"] for row in split([scan(i, **n) for i, n in enumerate(own)])}
        for own in named
    )
    assert first == second


def test_each_converted_folder_has_a_salt_of_its_own_or_the_given_one(tmp_path, mrmend):
    save_dicom(tmp_path / "in" / "series", patient="MRN1")

    def subject(output):
        return converted(tmp_path / "in", tmp_path / output)[0]["series"]["subject"]

    assert subject("a") == subject("a") != subject("b")
    salt = tmp_path / "a" / SALT_FILE
    assert salt.stat().st_mode & 0o077 == 0
    assert mrmend("convert", tmp_path / "in", "-o", tmp_path / "c", "--salt-file", salt)[0] == 0
    assert subject("a") in (tmp_path / "c" / "scans.tsv").read_text()
    written = b"".join(p.read_bytes() for p in (tmp_path / "c").rglob("*") if p.is_file())
    for secret in (salt.read_text().strip(), "MRN1", pseudonym("MRN1", None)["subject"]):
        assert secret.encode() not in written
    with pytest.raises(MrmendError, match="--salt-file"):
        subject("c")
