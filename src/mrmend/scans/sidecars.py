"""The JSON files that describe a scan's acquisition."""

import json
from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations
from pathlib import PurePosixPath

from mrmend.core.errors import UnusableScanError
from mrmend.core.files import Record
from mrmend.core.inputs import File, opened
from mrmend.scans.formats import NOT_FETCHED, POINTERS, stem

MAX_SIDECAR_BYTES = 2**24
_MOST_ENTITIES = 10
# What is taken from DICOM headers. None of it is free text, or names a person, a place or a time.
ACQUISITION = (
    *("Modality", "MagneticFieldStrength", "ImagingFrequency", "Manufacturer"),
    *("ManufacturersModelName", "SoftwareVersions", "ReceiveCoilName", "MRAcquisitionType"),
    *("ScanningSequence", "SequenceVariant", "ScanOptions", "SequenceName", "PulseSequenceName"),
    *("ImageType", "NonlinearGradientCorrection", "SliceThickness", "SpacingBetweenSlices"),
    *("EchoNumber", "EchoTime", "RepetitionTime", "InversionTime", "FlipAngle", "EchoTrainLength"),
    *("RepetitionTimeExcitation", "RepetitionTimePreparation", "PixelBandwidth", "DwellTime"),
    *("PartialFourier", "BaseResolution", "PhaseResolution", "PercentPhaseFOV", "PercentSampling"),
    *("PhaseEncodingSteps", "AcquisitionMatrixPE", "ReconMatrixPE", "PhaseEncodingDirection"),
    *("PhaseEncodingAxis", "InPlanePhaseEncodingDirectionDICOM", "ParallelAcquisitionTechnique"),
    *("ParallelReductionFactorInPlane", "ParallelReductionFactorOutOfPlane"),
)


class Sidecars:
    """Finds each volume's sidecars among the files of a download."""

    def __init__(self, files: Iterable[File]) -> None:
        self._in_folder: dict[str, dict[str, File]] = defaultdict(dict)
        for file in files:
            if file.name.lower().endswith(".json"):
                self._in_folder[file.folder][file.name[:-5]] = file

    def of(self, volume: File) -> list[File]:
        """Its own comes last. Before that come those which a BIDS image inherits from above."""
        name = stem(volume.name)
        own = self._in_folder[volume.folder].get(name)
        *entities, suffix = name.split("_")
        if not name.startswith("sub-") or len(entities) > _MOST_ENTITIES:
            return [own] if own else []
        names = [
            "_".join([*some, suffix])
            for count in range(len(entities) + 1)
            for some in combinations(entities, count)
        ]
        inherited = [
            file
            for folder in reversed(PurePosixPath(volume.source).parents)
            for other in names
            if (file := self._in_folder[str(folder) if folder.name else ""].get(other))
            and file != own
        ]
        return [*inherited, *filter(None, [own])]


def read_sidecars(sidecars: Iterable[File]) -> Record:
    """Their fields, of which later ones override earlier ones. The patient's are left out."""
    fields: Record = {}
    for file in sidecars:
        try:
            fields |= _read(file)
        except UnusableScanError as error:
            raise UnusableScanError(f"its sidecar {file.name} cannot be used: {error}") from error
    return {
        k: v for k, v in fields.items() if k == "PatientPosition" or not k.startswith("Patient")
    }


def acquisition_facts(fields: Record) -> Record:
    """The fields that `ACQUISITION` lists."""
    return {key: fields[key] for key in ACQUISITION if key in fields}


def _read(file: File) -> Record:
    if file.size > MAX_SIDECAR_BYTES:
        raise UnusableScanError(f"it is over the limit of {MAX_SIDECAR_BYTES:,} bytes")
    with opened(file) as stream:
        content = stream.read()
    if content.startswith(POINTERS):
        raise UnusableScanError(NOT_FETCHED)
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise UnusableScanError(f"it is not valid JSON ({error})") from error
    if not isinstance(fields, dict):
        raise UnusableScanError("it is not a JSON object")
    return fields
