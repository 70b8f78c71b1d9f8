"""Convert one acquisition to NIfTI, unless an earlier run already has."""

import logging
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial

from mrmend.cohorts.adni_tables import tesla
from mrmend.cohorts.inventory import Image
from mrmend.cohorts.nifti_store import NiftiStore, identify
from mrmend.cohorts.pseudonyms import pseudonym
from mrmend.cohorts.selection import Selection
from mrmend.core.errors import PassingError, UnusableScanError, one_scan
from mrmend.core.files import Record
from mrmend.core.hashing import digest
from mrmend.scans import dicom
from mrmend.scans.contents import check_is_mri
from mrmend.scans.reader import read_files
from mrmend.scans.volume import Volume

logger = logging.getLogger(__name__)

REVISION = 2


class Converter:
    """Each outcome is a row of `scans.tsv`, with a `path`, or of `skipped.tsv`, with a `reason`.

    A failure that is `passing` is not cached. If `source` is a DICOM file, whose name may be the
    patient's, `shared_source` can stand in for it.
    """

    def __init__(self, store: NiftiStore, selection: Selection, salt: bytes | None) -> None:
        self.store, self.selection, self.salt = store, selection, salt
        store.folder.mkdir(parents=True, exist_ok=True)

    def convert(self, acquisition: list[Image]) -> list[Record]:
        """Keep the first image that can be read, and skip the others."""
        outcomes: list[Record] = []
        kept: Image | None = None
        for image in acquisition:
            if kept is None:
                results = _attempt(partial(self._results, image))
                outcomes += [_row(image, result) for result in results]
                kept = image if any("path" in result for result in results) else None
            elif kept.image_id == image.image_id:
                outcomes.append({"source": image.source, "reason": f"a duplicate of {kept.source}"})
            else:
                reason = f"the same acquisition is kept as {kept.image_id}, which is more processed"
                outcomes.append({"source": image.source, "reason": reason})
        return outcomes

    def _results(self, image: Image) -> list[Record]:
        cache, name = self.store.cache, f"{image.source} as {image.image_id}"
        settings: list[object] = [REVISION, image.acquisition]
        if image.dicom and image.layout == "plain":
            names = [file.name for file in image.files]
            settings += [names, asdict(self.selection), self.salt and self.salt.hex()]
        key = cache.key(image.files, settings)
        results = cache.get(name, key)
        if results and all(self.store.holds(result) for result in results if "path" in result):
            return list(results)
        results = _attempt(partial(self._series if image.dicom else self._volume, image))
        written = {result.get("path") for result in results}
        for earlier in cache.last(name) or []:
            if "path" in earlier and earlier["path"] not in written:
                self.store.retire(earlier)
        cache.confirm(key, image.files, settings)
        if not any(result.get("passing") for result in results):
            cache.put(name, key, results)
        return [{**result, "fresh": True} for result in results]

    def _volume(self, image: Image) -> list[Record]:
        def read(strict: bool) -> Volume:
            scan = read_files(image.files, image.source, self.store.folder)
            return replace(scan, acquisition=image.acquisition)

        return [self._add(read, image, image.image_id)]

    def _series(self, image: Image) -> list[Record]:
        all_series, others = dicom.sort_series(image.files)
        if not all_series:
            raise UnusableScanError(
                "no DICOM image: its files are empty, damaged or of another kind"
            )
        results: list[Record] = [
            {"source": file.source, "reason": "it is not a readable DICOM image"}
            | {"shared_source": f"{image.source} (one file)"}
            for file in others
        ]
        for series in all_series:
            first, image_id, source = series[0], image.image_id, {}
            if len(all_series) > 1:
                image_id += f"_{first.series_number or 0}-{digest(first.series, length=6)}"
                source = {"source": first.file.source}
                source["shared_source"] = f"{image.source} (series {first.series_number})"
            (result,) = _attempt(partial(self._one_series, image, series, image_id))
            results.append(result | source)
        return results

    def _one_series(self, image: Image, series: list[dicom.Slice], image_id: str) -> list[Record]:
        read = partial(dicom.read_series, series, image.source, self.store.folder)
        first = series[0]
        if reason := self._unwanted(image, first, image_id):
            raise UnusableScanError(reason)
        result = self._add(read, image, image_id)
        if first.field_strength:
            result["field_strength"] = tesla(first.field_strength)
        if image.layout == "plain":
            result["pseudonym"] = pseudonym(first.patient_id, self.salt)
        return [result]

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

    def _add(self, read: Callable[[bool], Volume], image: Image, image_id: str) -> Record:
        """A stored cohort keeps the scans that it has, even those that would be refused today."""
        try:
            scan = read(True)
            check_is_mri(scan, scan.acquisition.get("Modality"))
        except UnusableScanError as error:
            if isinstance(error, PassingError) or image_id not in self.store.released:
                raise
            if identify(scan := read(False))["key"] != self.store.released[image_id]["key"]:
                raise
            logger.warning("%s stays in its stored cohort, although %s.", image.source, error)
        logger.debug("Converted %s", image.source)
        return self.store.add(scan, image_id)


def _attempt(work: Callable[[], list[Record]]) -> list[Record]:
    try:
        with one_scan():
            return work()
    except UnusableScanError as error:
        return [{"reason": str(error), "passing": isinstance(error, PassingError)}]


def _row(image: Image, result: Record) -> Record:
    if "reason" in result:
        return {"source": image.source} | result
    columns = ("subject", "subject_from", "guess", "source", "description", "series_id")
    row = {key: getattr(image, key) for key in columns} | image.facts | result
    if image.subject_from not in ("name", "scans.tsv"):  # It is the side of another name.
        row.pop("hashed_split", None)
    if (named := row.pop("pseudonym", None)) and image.subject_from == "name":
        row |= named | {"subject_from": "patient id", "guess": ""}
    return row
