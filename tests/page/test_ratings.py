import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrmend.core.errors import MrmendError
from mrmend.core.files import write_tsv
from mrmend.page.ratings import Rating, match_ratings, read_ratings, written_name


def read(folder, text, encoding="utf-8"):
    (folder / "ratings.tsv").write_bytes(text.encode(encoding))
    return read_ratings(folder / "ratings.tsv")


def test_no_file_or_no_rows_is_no_ratings(tmp_path):
    assert read_ratings(tmp_path / "ratings.tsv") == {}
    assert read(tmp_path, "scan\trating\tnote\tcontent\n") == {}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", "\t,;")
def test_a_hand_made_table(tmp_path, encoding, delimiter):
    text = "Our ratings\r\n\r\nRating|Scan\r\nGood |é.nii\r\n|b\r\nn/a|c\r\ngood|é.nii\r\n"
    assert read(tmp_path, text.replace("|", delimiter), encoding) == {"é.nii": Rating("good")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scan,rating\na,good\nb,fine\n", "line 3: 'fine' is not a rating"),
        ("scan,rating\na,good\nb,bad\na,bad\n", "line 4: 'a' is rated bad here, but good above"),
        ("scan,rating\n,good\n", "line 2: this rating names no scan"),
        ("file,score\na,good\n", "columns scan and rating"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(MrmendError, match=message):
        read(tmp_path, text)


@given(st.text(min_size=1) | st.text("'=\\u{9} \t\"\u0301e,", min_size=1))
def test_any_name_comes_back(tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "any_name.tsv"
    write_tsv(path, ["scan", "rating"], [{"scan": written_name(name), "rating": "bad"}])
    assert read_ratings(path) == {name: Rating("bad")}


def test_ratings_follow_the_content():
    contents = {"changed": "1", "007": "2", "e\u0301": "3", "twin": "4", "other twin": "4"}
    ratings = {
        "changed": Rating("bad", "", "0"),
        "7": Rating("good", "", "2"),
        "é": Rating("doubtful"),
        "gone": Rating("bad", "", "4"),
    }
    assert match_ratings(contents, ratings) == {"007": ratings["7"], "e\u0301": ratings["é"]}
