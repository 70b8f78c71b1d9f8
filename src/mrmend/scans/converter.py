"""Convert one acquisition to NIfTI, unless an earlier run already has."""

import hashlib
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np

from mrmend.core.errors import UnusableScanError
from mrmend.core.files import Record, read_json, write_json
from mrmend.core.geometry import contiguous
from mrmend.core.hashing import digest
from mrmend.scans import dicom
from mrmend.scans.adni_tables import tesla
from mrmend.scans.formats import stem
from mrmend.scans.identity import pseudonym
from mrmend.scans.inventory import Image
from mrmend.scans.io import read_scan, write_volume
from mrmend.scans.listing import copy_out
from mrmend.scans.selection import Selection
from mrmend.scans.volume import Volume

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1


class Converter:
    """Writes `nifti/<image id>.nii.gz` in `folder`, and a receipt that says what it was made from.

    Each outcome is a row of `scans.tsv`, which has a `path`, or of `skipped.tsv`, with a `reason`.
    """

    def __init__(self, folder: Path, selection: Selection) -> None:
        self.folder, self.selection = folder, selection

    def convert(self, acquisition: list[Image]) -> list[Record]:
        """Keep the first image that can be read, and skip the others."""
        outcomes: list[Record] = []
        kept: Image | None = None
        for image in acquisition:
            if kept is None:
                results = self._outcomes(image)
                outcomes += [_row(image, result) for result in results]
                kept = image if any("path" in result for result in results) else None
            elif kept.image_id == image.image_id:
                outcomes.append({"source": image.source, "reason": f"a duplicate of {kept.source}"})
            else:
                reason = f"the same acquisition is kept as {kept.image_id}, which is more processed"
                outcomes.append({"source": image.source, "reason": reason})
        return outcomes

    def _outcomes(self, image: Image) -> list[Record]:
        receipt = self._receipt(image)
        by_header = image.dicom and image.layout == "plain"
        stamps = sorted((file.name, file.size, file.stamp) for file in image.files)
        choices = by_header and (image.source, asdict(self.selection))
        made_from = digest(FORMAT_VERSION, stamps, choices, length=20)
        if receipt.exists() and (earlier := read_json(receipt))["made_from"] == made_from:
            paths = [result["path"] for result in earlier["results"] if "path" in result]
            if all((self.folder / path).exists() for path in paths):
                return list(earlier["results"])
        try:
            results = self._series(image) if image.dicom else [self._volume(image)]
        except UnusableScanError as error:
            return [{"reason": str(error)}]
        except (PermissionError, FileNotFoundError) as error:
            if error.filename not in {file.path for file in image.files}:
                raise  # Trouble with the output is no fault of this scan.
            return [{"reason": f"it cannot be read: {error.strerror}"}]
        if any("path" in result for result in results) or by_header:
            write_json(receipt, {"made_from": made_from, "results": results})
        return [{**result, "fresh": True} for result in results]

    def _volume(self, image: Image) -> Record:
        if not image.files[0].member:
            return self._store(read_scan(image.files[0].path, image.source), image, image.image_id)
        with self._scratch(image) as scratch:
            for file in image.files:
                copy = scratch / f"scan{file.name.removeprefix(stem(file.name)).lower()}"
                copy_out(file, copy)
            return self._store(read_scan(copy, image.source), image, image.image_id)

    def _series(self, image: Image) -> list[Record]:
        all_series, others = dicom.sort_series(image.files)
        if not all_series:
            raise UnusableScanError(
                "no DICOM image: its files are empty, damaged or of another kind"
            )
        results: list[Record] = [
            {"source": file.source, "reason": "it is not a readable DICOM image"} for file in others
        ]
        for series in all_series:
            first, image_id, source = series[0], image.image_id, {}
            if len(all_series) > 1:
                image_id += f"_{first.series_number or 0}-{digest(first.series, length=6)}"
                source = {"source": first.file.source}
            try:
                if reason := self._unwanted(image, first, image_id):
                    raise UnusableScanError(reason)
                with self._scratch(image) as scratch:
                    nifti = dicom.to_nifti(dicom.whole_volume(series), scratch)
                    result = self._store(read_scan(nifti, image.source), image, image_id)
                result["field_strength"] = first.field_strength and tesla(first.field_strength)
                result["pseudonym"] = (
                    pseudonym(first.patient_id) if image.layout == "plain" else None
                )
            except UnusableScanError as error:
                result = {"reason": str(error)}
            results.append(result | source)
        return results

    def _unwanted(self, image: Image, first: dicom.Slice, image_id: str) -> str:
        if first.modality != "MR":
            return "not a T1: its modality is not MR"
        if image.layout != "plain":
            return ""
        if (reason := self.selection.by_id(image_id)) or self.selection.include is not None:
            return reason
        if not first.description:  # Anonymisers often blank it.
            return self.selection.by_name(image.source)
        return self.selection.by_description(first.description)

    def _store(self, scan: Volume, image: Image, image_id: str) -> Record:
        path = f"nifti/{image_id}.nii.gz"
        self._receipt(image).unlink(missing_ok=True)  # It no longer describes what is there.
        write_volume(self.folder / path, Volume(_compact(scan.voxels), scan.affine))
        ras = scan.to_ras()
        content = hashlib.sha256(repr(ras.voxels.shape).encode())
        content.update(contiguous(ras.voxels).data)
        logger.debug("Converted %s", image.source)
        return {
            "image_id": image_id,
            "path": path,
            "shape": "x".join(map(str, scan.voxels.shape)),
            "voxel_mm": "x".join(f"{size:.4g}" for size in scan.spacing),
            "checksum": content.hexdigest()[:20],
            "key": digest(content.hexdigest(), np.round(ras.affine, 3).tolist()),
        }

    def _receipt(self, image: Image) -> Path:
        return self.folder / ".receipts" / f"{image.image_id}.json"

    @contextmanager
    def _scratch(self, image: Image) -> Iterator[Path]:
        """A folder named for the image, so that a rerun clears what a killed run left in it."""
        scratch = self.folder / f".scratch-{image.image_id}"
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True)
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _row(image: Image, result: Record) -> Record:
    if "reason" in result:
        return {"source": result.get("source", image.source), "reason": result["reason"]}
    known = {key: value for key, value in result.items() if value is not None}
    subject = image.subject if image.subject_is_certain else known.get("pseudonym", image.subject)
    names = {key: getattr(image, key) for key in ("source", "description", "series_id")}
    return {"subject": subject, **names, **image.facts, **known}


def _compact(voxels: np.ndarray) -> np.ndarray:
    """Whole numbers as int16, which halves the file and loses nothing."""
    with np.errstate(invalid="ignore"):
        integers = voxels.astype(np.int16)
    return integers if np.array_equal(integers, voxels) else voxels
