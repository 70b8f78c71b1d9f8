"""Manifests that list a deleted file are removed, and sound ones are not read at every start."""

import time
from pathlib import Path

import pytest

from mrmend.core.files import read_json, write_json
from mrmend.study import missing
from mrmend.study.layout import Study
from mrmend.study.settings import resolve


@pytest.mark.parametrize("change", ["delete", "rewrite"])
def test_a_sound_manifest_is_read_again_only_after_a_change(tmp_path, monkeypatch, change):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mrmend.core.cache._SETTLED_NS", 0)
    study, read = Study(resolve({"data": "demo"})), []
    manifest, volume = Path(study.jobs, "strip/one.json"), Path("store/volume.nii")
    write_json(volume, "")
    write_json(manifest, [{"volume": str(volume)}])
    monkeypatch.setattr(missing, "read_json", lambda path: read.append(path) or read_json(path))
    for _ in range(2):
        time.sleep(0.02)  # A tick of the file system's clock.
        missing.forget_missing(study, failures=True)
    assert (manifest.exists(), read.count(str(manifest))) == (True, 1)
    if change == "delete":
        volume.unlink()
    else:
        write_json(manifest, [{"volume": str(volume), "passing": True}])
        missing.forget_missing(study, failures=False)
        assert manifest.exists()
    missing.forget_missing(study, failures=True)
    assert not manifest.exists()
