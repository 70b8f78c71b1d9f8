import base64
import gzip
import hashlib

import pytest
from support import save
from tar_server import bucket, etag_of, serving, tar_of

from mrmend.cohorts.download import download_scans
from mrmend.cohorts.mrart import download_mrart
from mrmend.cohorts.pair_table import read_pairs
from mrmend.core.errors import MrmendError


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("time.sleep", lambda seconds: None)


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


@pytest.mark.parametrize("header", ["ETag", "Content-MD5", "Repr-Digest"])
def test_a_tar_that_fails_the_servers_checksum_is_fetched_again(header, tmp_path):
    tar = tar_of({"a.nii": b"voxels"})
    md5, sha = (base64.b64encode(f(tar).digest()).decode() for f in (hashlib.md5, hashlib.sha256))
    values = {"ETag": etag_of(tar), "Content-MD5": md5, "Repr-Digest": f"sha-256=:{sha}:"}
    with serving(tar, spoiled=1, headers={header: values[header]}) as (url, starts):
        download_scans(url, tmp_path / "ixi", tmp_path / "manifest.json")
    assert starts == [0, 0]


def test_a_damaged_scan_is_noticed_with_no_checksum_from_the_server(tmp_path):
    packed = bytearray(gzip.compress(bytes(range(256)) * 9, 0))
    packed[100] ^= 1
    with serving(tar_of({"a.nii.gz": packed})) as (url, _), pytest.raises(MrmendError, match="CRC"):
        download_scans(url, tmp_path, tmp_path / "manifest.json")
    assert not list(tmp_path.iterdir())


def test_a_leftover_that_is_too_long_is_not_taken_for_the_file(tmp_path):
    (tmp_path / ".download.tar").write_bytes(bytes(20_000))
    with serving(tar_of({"a.nii": b"voxels"})) as (url, starts):
        download_scans(url, tmp_path, tmp_path / "manifest.json")
    assert (starts, (tmp_path / "a.nii").read_bytes()) == ([20_000, 0], b"voxels")


@pytest.fixture
def mrart():
    """One person has three scans, one has two, and one has no still scan."""
    scans = {1: ("standard", "headmotion1", "headmotion2"), 2: ("standard", "headmotion2")}
    scans[3] = ("headmotion1",)
    names = [f"sub-{n}/anat/sub-{n}_acq-{kind}_T1w.nii.gz" for n in scans for kind in scans[n]]
    return {f"ds/{name}": name.encode() * 200 for name in [*names, "sub-1/../../outside.nii.gz"]}


@pytest.mark.parametrize("in_parts", [False, True])
def test_mrart_resumes_checks_each_file_and_gives_its_pairs(mrart, in_parts, tmp_path):
    with bucket(mrart, cut_first=True, spoiled=2, in_parts=in_parts) as (url, starts):
        for _ in range(2):
            download_mrart(f"{url}/ds", tmp_path, tmp_path / "manifest.json")
    assert starts == [0, 5000, 0, 0, 0, 0, 0]
    files = {f"ds/{p.relative_to(tmp_path)}": p.read_bytes() for p in tmp_path.rglob("*.gz")}
    assert len(files) == 5
    assert files.items() <= mrart.items()
    pairs = read_pairs(tmp_path / "pairs.tsv")
    assert [pair["subject"] for pair in pairs] == ["sub-1", "sub-1", "sub-2"]
    assert all("standard" in pair["clean"] and "motion" in pair["corrupted"] for pair in pairs)


def test_a_file_that_never_fits_its_checksum_is_not_kept(mrart, tmp_path):
    with bucket(mrart, spoiled=99) as (url, _), pytest.raises(MrmendError, match="checksum"):
        download_mrart(f"{url}/ds", tmp_path, tmp_path / "manifest.json")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
