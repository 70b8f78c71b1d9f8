"""The demo cohort: synthetic heads with made-up ids, zipped as an ADNI download would be."""

import csv
import io
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pydicom
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid

from mrmend.core.files import StrPath, atomic, write_json, write_text
from mrmend.scans.io import write_volume
from mrmend.scans.phantom import phantom
from mrmend.scans.volume import Volume

_PROCESSED = ("MPR__GradWarp__B1_Correction__N3__Scaled", "MPR__GradWarp")


def write_demo(folder: StrPath, subjects: int, manifest: StrPath) -> None:
    """Every third head is DICOM, and the others are NIfTI.

    Three inputs are there to be skipped: a localizer, a less processed twin, and a failed repeat.
    """
    archive, grades = (
        Path(folder, "synthetic.zip"),
        [("loni_image", "series_quality", "field_strength")],
    )
    with atomic(archive) as partial, zipfile.ZipFile(partial, "w") as download:
        for index in range(subjects):
            head, _ = phantom(index)
            series = [("MPRAGE", 0)] if index % 3 == 0 else [(_PROCESSED[0], 0)]
            series += {
                0: [("Localizer", 1)],
                1: [(_PROCESSED[1], 0)],
                3: [("MPRAGE_REPEAT", 1)],
            }.get(index, [])
            for number, (description, acquisition) in enumerate(series):
                image_id, series_id = (
                    9_000_000 + 10 * index + number,
                    900_000 + 10 * index + acquisition,
                )
                for name, content in _files(
                    f"999_S_{9001 + index}", description, series_id, image_id, head
                ):
                    download.writestr(name, content)
                grades.append((str(image_id), "4" if "REPEAT" in description else "2", "3"))
    text = io.StringIO()
    csv.writer(text).writerows(grades)
    table = Path(folder, "MAYOADIRL_MRI_IMAGEQC_synthetic.csv")
    write_text(table, text.getvalue())
    write_json(manifest, [{"path": str(archive)}, {"path": str(table)}])


def _files(
    subject: str, description: str, series_id: int, image_id: int, head: Volume
) -> Iterator[tuple[str, bytes]]:
    folder = f"ADNI/{subject}/{description}/2020-01-01_09_{series_id % 10:02}_00.0/I{image_id}"
    start, ids = f"{folder}/ADNI_{subject}_MR_{description}", f"S{series_id}_I{image_id}"
    if description in _PROCESSED:
        with tempfile.TemporaryDirectory() as scratch:
            write_volume(path := Path(scratch, "head.nii"), head)
            yield f"{start}_Br_{image_id:017}_{ids}.nii", path.read_bytes()
    else:
        for number, content in enumerate(dicom_series(head, subject, description, ids), start=1):
            yield f"{start}_br_raw_{image_id:017}_{number}_{ids}.dcm", content


def dicom_series(head: Volume, patient: str, description: str, series: str) -> Iterator[bytes]:
    """A volume of whole numbers as DICOM files, one for each plane along its last axis."""
    lps = np.diag([-1.0, -1.0, 1.0, 1.0]) @ head.affine
    data = pydicom.Dataset()
    data.file_meta = pydicom.dataset.FileMetaDataset()
    data.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    data.SOPClassUID, data.Modality, data.MRAcquisitionType = MRImageStorage, "MR", "3D"
    data.StudyInstanceUID = generate_uid(entropy_srcs=[patient])
    data.SeriesInstanceUID = generate_uid(entropy_srcs=[patient, series])
    data.PatientID, data.SeriesDescription, data.SeriesNumber = patient, description, 1
    data.ImageType, data.MagneticFieldStrength = ["ORIGINAL", "PRIMARY", "M"], 3
    data.ImageOrientationPatient = (lps[:3, :2] / head.spacing[:2]).T.round(6).ravel().tolist()
    data.PixelSpacing = [round(head.spacing[1], 6), round(head.spacing[0], 6)]
    data.SliceThickness = round(head.spacing[2], 6)
    for plane in range(head.voxels.shape[2]):
        pixels = np.ascontiguousarray(head.voxels[:, :, plane].T, np.uint16)
        data.set_pixel_data(pixels, "MONOCHROME2", 16, generate_instance_uid=False)
        data.SOPInstanceUID = generate_uid(entropy_srcs=[patient, series, str(plane)])
        data.InstanceNumber = plane + 1
        data.ImagePositionPatient = (lps @ [0, 0, plane, 1])[:3].round(4).tolist()
        content = io.BytesIO()
        data.save_as(content, enforce_file_format=True)
        yield content.getvalue()
