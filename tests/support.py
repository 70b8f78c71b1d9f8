"""Small models, and made-up downloads."""

import csv
import os
import zipfile
from dataclasses import replace

import nibabel
import numpy as np

from mrmend.cohorts.conversion import convert
from mrmend.cohorts.demo import dicom_series
from mrmend.scans.conform import conform
from mrmend.scans.io import write_volume
from mrmend.scans.phantom import phantom
from mrmend.scans.volume import Volume
from mrmend.study.models import models_of
from mrmend.study.settings import resolve
from mrmend.training.recipe import Recipe

SMALL = {
    "g2l": {"embedding": 64, "layers": 2},
    "swin": {"embedding": 64, "layers": 2},
    "resnet": {"width": 8, "depths": [1, 1, 1, 1]},
    "densenet": {"growth": 4, "depths": [1, 2, 2, 1]},
    "vnet": {"width": 2},
    "unet": {"width": 8, "levels": 2},
    "mobilenet": {"multiplier": 0.25},
    "cyclegan": {"width": 8, "depth": 1, "objective": {"width": 4, "history": 2}},
    "bicyclegan": {"width": 8, "levels": 3, "objective": {"width": 2}},
    "mend": {"width": 16, "batch_size": 2},
}
AFFINE = np.diag([16.0, 15.0, 14.0, 1.0])
STAMP = "2011-06-02_07_58_50.0"


def small_recipe(model, **changes):
    training = {"validations": 2, "validation_draws": 2}
    settings = resolve(
        {"data": "ixi", "resolutions": 32, "steps": 4, "networks": SMALL, "training": training}
    )
    return replace(Recipe(**models_of(settings)[model].recipe(settings, 32, 0)), **changes)


def conformed_heads(folder):
    """The records of five heads at 32³, as the conform stage gives them."""
    records = []
    for index, side in enumerate(["train", "train", "train", "validation", "test"]):
        volume, _ = phantom(index, voxel_mm=6)
        path = folder / f"{index}.nii"
        write_volume(path, conform(Volume(volume.voxels.astype(np.float32), volume.affine), 32))
        records.append(
            {"scan": f"scan{index}", "key": str(index), "split": side, "clean": str(path)}
        )
    return records


def voxels(seed):
    return np.random.default_rng(seed).integers(0, 900, (12, 14, 16)).astype(np.int16)


def save(path, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(voxels(seed), AFFINE), path)
    return path


def save_dicom(folder, seed=0, description="MPRAGE", patient="", name="{}.dcm"):
    folder.mkdir(parents=True, exist_ok=True)
    series = dicom_series(Volume(voxels(seed), AFFINE), patient, description, f"series {seed}")
    paths = []
    for number, content in enumerate(series, start=1):
        paths.append(folder / name.format(number))
        paths[-1].write_bytes(content)
    return paths


def save_adni(root, subject, description, series, image, leaf="I", stamp=STAMP):
    folder = (
        root
        / "ADNI"
        / subject
        / description
        / stamp
        / (f"I{image}" if leaf == "I" else f"S{series}")
    )
    return save(
        folder / f"ADNI_{subject}_MR_{description}_Br_20070319113623975_S{series}_I{image}.nii",
        image,
    )


def zip_files(archive, root, paths):
    archive.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        for path in paths:
            file.write(path, path.relative_to(root))


def read_tsv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def converted(download, output, **settings):
    """Convert. Gives scans.tsv's rows by image id, and skipped.tsv's reasons by source."""
    convert(download, output, resolve({"data": str(download), **settings}), threads=2)
    scans = {row["image_id"]: row for row in read_tsv(output / "scans.tsv")}
    return scans, {row["source"]: row["reason"] for row in read_tsv(output / "skipped.tsv")}


def pretend_gpus(folder, visible):
    """The environment of a machine whose driver lists these GPUs, which torch cannot use."""
    (folder / "nvidia-smi").write_text("#!/bin/sh\n" + "echo GPU\n" * len(visible.split(",")))
    (folder / "nvidia-smi").chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": visible}
