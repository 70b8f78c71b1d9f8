"""The workflow on folders of scans, on a download, and with FSL."""

import json
import os

import pytest
import scripted_fsl
import yaml
from support import read_tsv, save, save_dicom
from tar_server import serving, tar_of

from mrmend.scans.io import write_volume
from mrmend.scans.phantom import phantom

SMALL = ("models=swin", "resolutions=32", "steps=2", "draws=6")


@pytest.mark.parametrize(
    ("setting", "choice"), [("modles=g2l", "models"), ("models=[gl2]", "bicyclegan")]
)
def test_a_misspelling_stops_before_any_job(setting, choice, tmp_path, snakemake):
    output, jobs = snakemake(tmp_path, "--config", setting, status=1)
    assert (choice in output, "Traceback" in output, jobs) == (True, False, {})


def test_the_ixi_config_downloads_its_data(tmp_path, snakemake):
    members = {
        f"IXI{n:03}-HH-1-T1.nii.gz": save(tmp_path / "a.nii.gz", n).read_bytes() for n in range(5)
    }
    with serving(tar_of(members)) as (url, _):
        arguments = ("--configfile", "config/ixi.yaml", "--config", f"ixi_url={url}")
        snakemake(tmp_path, "results/split.tsv", *arguments)
    assert [row["subject"] for row in read_tsv(tmp_path / "results/split.tsv")] == [
        f"IXI{n:03}" for n in range(5)
    ]


def test_no_usable_scan_is_a_plain_error(tmp_path, snakemake):
    save(tmp_path / "scans" / "a_T2w.nii")
    output, _ = snakemake(tmp_path, "results/figure7.pdf", "--config", "data=scans", status=1)
    assert "No usable scan" in output
    assert "Traceback" not in output


def test_a_folder_of_scans_with_fsl(tmp_path, snakemake):
    data = tmp_path / "my {scans} (é) $HOME"
    for seed in range(4):
        write_volume(data / f"sub-{seed // 2}{seed}_ses-1.nii.gz", phantom(seed, voxel_mm=6)[0])
    (data / "sub-9.nii.gz").touch()
    path = f"{scripted_fsl.install(tmp_path / 'fsl')}:{os.environ['PATH']}"
    arguments = ("results/figure7.pdf", "--config", f"data={data}", "bet_engine=fsl", *SMALL)
    arguments += ("networks={swin: {ends: learned}}",)
    fsl = {"PATH": path, "FSLDIR": str(tmp_path / "fsl")}
    output, jobs = snakemake(tmp_path, *arguments, **fsl, BET_ACT="crash", status=1)
    assert "fails even on a synthetic head" in output
    assert "train" not in jobs

    output, _ = snakemake(tmp_path, *arguments, **fsl, BET_ACT="fussy")
    assert "4 scans converted, 1 skipped" in output
    metrics = read_tsv(tmp_path / "results/metrics.tsv")
    # The network's outputs have negative voxels, on which this `bet` crashes.
    assert {(r["dice"], r["bet_failed"]) for r in metrics if r["model"] == "swin"} == {
        ("0", "True")
    }
    assert {(r["dice"], r["bet_failed"]) for r in metrics if r["artifacts"] == "none"} >= {
        ("1", "False")
    }
    assert not snakemake(tmp_path, "results/figure7.pdf")[1]

    write_volume(data / "sub-5.nii.gz", phantom(5, voxel_mm=6)[0])
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("work/*/scans/nifti/*")}
    snakemake(tmp_path, "results/split.tsv")
    assert len(read_tsv(tmp_path / "results/split.tsv")) == 5
    assert before == {path: path.stat().st_mtime_ns for path in before}


def test_mend_trains_is_made_ready_to_ship_and_corrects_a_study(tmp_path, snakemake):
    for seed in range(4):
        write_volume(tmp_path / f"scans/sub-{seed}.nii.gz", phantom(seed, voxel_mm=6)[0])
    weights = "results/weights/shipped.safetensors"
    settings = {"data": "scans", "models": ["mend"], "resolutions": [32], "steps": 2}
    settings |= {"shipped": {"steps": 2, "field_steps": 2, "scans": ["scans/sub-0.nii.gz"]}}
    settings |= {"correct": {"model": weights}, "training": {"validation_draws": 1}}
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(settings))
    _, jobs = snakemake(tmp_path, "correct", "--configfile", "mine.yaml")
    assert (jobs["train"], jobs["shipped_weights"]) == (1, 1)
    rows = read_tsv(tmp_path / "results/corrected/review.tsv")
    assert {row["output"] for row in rows} == {f"sub-{seed}.nii.gz" for seed in range(4)}
    sidecar = json.loads((tmp_path / "results/corrected/sub-1.json").read_text())
    assert sidecar["mrmend"]["weights"]["file"] == "shipped.safetensors"


def test_corrected_scans_follow_the_last_settings_and_are_remade_if_deleted(tmp_path, snakemake):
    write_volume(tmp_path / "scans/sub-0.nii.gz", phantom(0, voxel_mm=6)[0])
    output = tmp_path / "results/corrected/sub-0.nii.gz"
    for only in ("noise", "bias", "noise"):
        snakemake(tmp_path, "correct", "--config", "data=scans", f"correct={{only: [{only}]}}")
        sidecar = json.loads(output.with_name("sub-0.json").read_text())
        assert sidecar["mrmend"]["repairs_allowed"] == [only]
    assert not snakemake(tmp_path, "correct")[1]
    output.unlink()
    snakemake(tmp_path, "correct")
    assert output.exists()


def test_results_hold_no_salt_no_absolute_path_and_no_dicom_files_name(tmp_path, snakemake):
    for n in range(4):  # The last is a second series in the first folder.
        save_dicom(tmp_path / f"in/e{n % 3}", n, patient=f"id{n % 3}", name=f"SURNAME.{n}.{{}}.dcm")
    snakemake(tmp_path, "results/split.tsv", "--config", f"data={tmp_path / 'in'}")
    shared = "".join(p.read_text() for p in (tmp_path / "results").rglob("*") if p.is_file())
    assert len({row["subject"] for row in read_tsv(tmp_path / "results/split.tsv")}) == 3
    for secret in ("SURNAME", str(tmp_path), (tmp_path / ".mrmend-salt").read_text().strip()):
        assert secret not in shared


def test_check_measures_a_study_and_takes_in_its_ratings(tmp_path, snakemake):
    for seed in range(2):
        write_volume(tmp_path / f"scans/sub-{seed}.nii.gz", phantom(seed, voxel_mm=6)[0])
    (tmp_path / "scans/sub-2.nii.gz").write_bytes(b"x" * 999)
    snakemake(tmp_path, "check", "--config", "data=scans")
    table = tmp_path / "results/checked/quality.tsv"
    assert [row["verdict"] for row in read_tsv(table)] == ["failed", "good", "good"]
    assert not snakemake(tmp_path, "check")[1]
    table.with_name("ratings.tsv").write_text("scan\trating\nsub-1.nii.gz\tbad\n")
    assert "check_scans" not in snakemake(tmp_path, "check")[1]
    assert {row["scan"]: row["rating"] for row in read_tsv(table)}["sub-1.nii.gz"] == "bad"
