import os
import tempfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrmend.core import cache as module
from mrmend.core.cache import Cache
from mrmend.core.errors import PassingError
from mrmend.core.inputs import File
from mrmend.core.ownership import read_own_json, write_sealed_json

contents = st.lists(st.binary(max_size=3), min_size=2, max_size=2)


@given(st.lists(contents, min_size=2, max_size=6))
def test_keys_are_equal_exactly_when_contents_are(versions):
    """Every version has the same names and times, and many have the same sizes."""
    with tempfile.TemporaryDirectory() as folder:
        cache, keys = Cache(Path(folder, "cache")), []
        files = [File.at(Path(folder, name)) for name in ("a.hdr", "a.img")]
        for version in versions:
            for file, content in zip(files, version, strict=True):
                Path(file.path).write_bytes(content)
                os.utime(file.path, (1e9, 1e9))
            keys.append(cache.key(files))
    assert [keys.index(key) for key in keys] == [versions.index(each) for each in versions]


@given(st.binary(max_size=50), st.integers())
def test_a_key_depends_on_settings_and_not_on_where_a_file_lies(content, setting):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a").write_bytes(content)
        with zipfile.ZipFile(Path(folder, "b.zip"), "w") as archive:
            archive.writestr("c", content)
        plain, zipped = File.at(Path(folder, "a")), File("b.zip/c", f"{folder}/b.zip", "c")
        key = Cache().key([plain], setting)
        assert Cache().key([zipped], setting) == key != Cache().key([plain], setting + 1)


def test_a_stamp_spares_a_second_hashing_and_no_more(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_SETTLED_NS", -(10**10))
    hashed, sha256 = [], module.sha256
    monkeypatch.setattr(module, "sha256", lambda file: hashed.append(file) or sha256(file))
    cache, path = Cache(tmp_path / "cache"), tmp_path / "scan"
    path.write_text("one")
    os.utime(path, (1e9, 1e9))
    key = cache.key([File.at(path)])
    assert (cache.key([File.at(path)]), len(hashed)) == (key, 1)
    (tmp_path / "other").write_text("two")
    os.utime(tmp_path / "other", (1e9, 1e9))
    (tmp_path / "other").replace(path)
    with pytest.raises(PassingError, match="changed"):
        cache.confirm(key, [File.at(path)])


def test_a_damaged_entry_is_no_entry(tmp_path):
    Cache(tmp_path).put("name", "key", [1])
    assert (Cache(tmp_path).get("name", "key"), Cache(tmp_path).get("name", "other")) == ([1], None)
    next(tmp_path.iterdir()).write_text("[")
    assert Cache(tmp_path).get("name", "key") is None


@given(st.dictionaries(st.text(), st.integers() | st.text() | st.floats(allow_nan=False)))
def test_a_seal_holds_until_the_file_is_edited(content):
    with tempfile.TemporaryDirectory() as folder:
        write_sealed_json(path := Path(folder, "a.json"), content)
        assert read_own_json(path) == content
        path.write_text(path.read_text().replace("{", '{"my own note": 1,', 1))
        assert read_own_json(path) is None
