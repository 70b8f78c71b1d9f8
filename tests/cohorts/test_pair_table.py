import pytest

from mrmend.cohorts.pair_table import read_pairs
from mrmend.core.errors import MrmendError


@pytest.fixture
def table(tmp_path):
    for name in ("a/moved.nii", "a/still.nii", "b/moved.nii", "b/still.nii"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path / "pairs.csv"


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_pairs(table):
    rows = "007\ta/moved.nii\ta/still.nii\nZoë\tb/moved.nii\tb/still.nii\n"
    table.write_text(f"subject\tcorrupted\tclean\n{rows}")
    expected = read_pairs(table)
    assert len({pair["scan"] for pair in expected}) == 2
    lines = [
        "My pairs",
        " Clean ;Subject;notes;Corrupted",
        r"b\still.nii;Zoë;;./b/moved.nii",
        ";;;",
    ]
    lines += ["a/still.nii; 007;x;a/moved.nii", "b/still.nii;ZOË;again;b/moved.nii"]
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        table.write_bytes("\r\n".join(lines).encode(encoding))
        assert read_pairs(table) == expected


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("b,b/gone.nii,b/still.nii", "there is no 'b/gone.nii'"),
        ("b,b/moved.nii,", "its `clean` is empty"),
        ("b,b/still.nii,b/still.nii", "`corrupted` and `clean` are the same"),
        ("b,b/moved.nii,a/still.nii", "'a/still.nii' already has the subject"),
        ("b,a/moved.nii,b/still.nii", "'a/moved.nii' is already in another pair"),
    ],
)
def test_a_wrong_row_is_named(table, row, cause):
    table.write_text(f"subject,corrupted,clean\na,a/moved.nii,a/still.nii\n{row}\n")
    with pytest.raises(MrmendError, match=f"line 3: {cause}"):
        read_pairs(table)
