import pytest
from support import save
from tar_server import serving, tar_of

from mrmend.cohorts.download import download_scans
from mrmend.core.errors import MrmendError


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def test_a_broken_download_resumes_and_is_never_repeated(tmp_path):
    scan = save(tmp_path / "a.nii").read_bytes()
    members = {"IXI002-Guys-0828-T1.nii": scan, "../IXI012-HH-1211-T1.nii": scan, "notes.txt": b"x"}
    with serving(tar_of(members), cut_first=True) as (url, starts):
        for _ in range(2):
            download_scans(url, tmp_path / "ixi", tmp_path / "manifest.json")
    assert starts == [0, 5000]
    assert [path.read_bytes() for path in (tmp_path / "ixi").glob("[!.]*")] == [scan, scan]


@pytest.mark.parametrize(("suffix", "cause"), [("", "whole tar file"), (".gone", "404")])
def test_a_wrong_answer_is_an_error(suffix, cause, tmp_path):
    with serving(b"<html>Moved</html>") as (url, _), pytest.raises(MrmendError, match=cause):
        download_scans(url + suffix, tmp_path / "ixi", tmp_path / "manifest.json")
    assert not (tmp_path / "manifest.json").exists()
