"""Siemens raw files, as twixtools reads them."""

import io
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import twixtools
from scipy.spatial.transform import Rotation

from mrmend.core.errors import MrmendError
from mrmend.core.files import Record
from mrmend.kspace import readouts
from mrmend.kspace.grid import Grid
from mrmend.kspace.readouts import Encoding, Readouts

_CARTESIAN, _THREE_D = 1, 4  # Of `ucTrajectory` and `ucDimension`.
_CALIBRATION = {1: "", 2: "embedded"}  # By `ucRefScanMode`; else separate.


def read(path: Path) -> Readouts:
    """The file's last measurement. If that has no noise scan, an adjustment before it may."""
    skipped = dict.fromkeys(("parse_pmu", "parse_geometry", "keep_syncdata", "verbose"), False)
    with redirect_stdout(io.StringIO()):
        *adjustments, last = twixtools.read_twix(str(path), keep_acqend=True, **skipped)
    *blocks, end = last["mdb"]
    if not end.is_flag_set("ACQEND"):
        if not any(block.is_flag_set("LASTSCANINMEAS") for block in last["mdb"]):
            raise EOFError("its last measurement has no end")
        blocks.append(end)
    if not any(_kind(block) == readouts.NOISE for block in blocks):
        earlier = (block for each in adjustments for block in each["mdb"])
        noise = [block for block in earlier if _kind(block) == readouts.NOISE]
        blocks += [block for block in noise if _channels(block) == _channels(blocks[-1])]
    table = np.array([_readout(block) for block in blocks], readouts.READOUT)
    return Readouts(table, lambda rows: (blocks[i].data for i in rows), _encoding(last["hdr"]))


def _channels(block: Any) -> list[int]:
    return [channel.ChannelId for channel in block.channel_hdr or ()]


def _kind(block: Any) -> int:
    if block.is_image_scan():
        return readouts.IMAGE
    flags = set(block.get_active_flags())
    if "NOISEADJSCAN" in flags:
        return readouts.NOISE
    others = {"PHASCOR", "PHASESTABSCAN", "REFPHASESTABSCAN", "RTFEEDBACK", "HPFEEDBACK"}
    return readouts.CALIBRATION if "PATREFSCAN" in flags and not flags & others else readouts.OTHER


def _readout(block: Any) -> tuple[Any, ...]:
    head, count, place = block.mdh, block.mdh.Counter, block.mdh.SliceData.SlicePos
    quaternion, axes = np.array(head.SliceData.Quaternion), np.zeros((3, 3))
    if quaternion.any():  # Its columns are the phase, the readout and the slice.
        axes = Rotation.from_quat(quaternion, scalar_first=True).as_matrix().T[[1, 0, 2]]
    return (
        *(_kind(block), head.UsedChannels, count.Sli, (count.Eco, count.Phs, count.Rep, count.Set)),
        (count.Lin - head.CenterLin, count.Par - head.CenterPar),
        *(head.CenterCol, (head.CutOff.Pre, head.CutOff.Post), block.is_flag_set("REFLECT")),
        *((place.Sag, place.Cor, place.Tra), axes),
    )


def _encoding(header: Record) -> Encoding:
    protocol, derived = header["MeasYaps"], header["Meas"]
    space, first = protocol["sKSpace"], protocol["sSliceArray"]["asSlice"][0]

    def setting(section: str, name: str) -> int:
        """Older software writes some numbers in hexadecimal."""
        value = protocol.get(section, {}).get(name, 1)
        return int(value, 0) if isinstance(value, str) else int(value)

    if setting("sKSpace", "ucTrajectory") != _CARTESIAN:
        raise MrmendError("it is non-Cartesian, which is not supported")
    if setting("sFastImaging", "lEPIFactor") > 1:
        raise MrmendError("it is echo-planar, which is not supported")
    if setting("sSliceAcceleration", "lMultiBandFactor") > 1:
        raise MrmendError("its slices were excited together, which is not supported")
    volume, side = setting("sKSpace", "ucDimension") == _THREE_D, space["lBaseResolution"]
    fields = np.array([first[name] for name in ("dReadoutFOV", "dPhaseFOV", "dThickness")])
    oversampling = [
        float(derived.get("flReadoutOSFactor") or 2),
        1 + float(derived.get("flPhaseOS") or space.get("dPhaseOversamplingForDialog", 0)),
        1 + volume * float(space.get("dSliceOversamplingForDialog", 0)),
    ]
    planes, shown = (space[name] if volume else 1 for name in ("lPartitions", "lImagesPerSlab"))
    matrix = (round(side * oversampling[0]), int(space["lPhaseEncodingLines"]), int(planes))
    shape = (int(side), round(side * fields[1] / fields[0]), int(shown))
    encoded, spacing = fields * oversampling / matrix, fields / shape
    grid = Grid(tuple(encoded.tolist()), tuple(spacing.tolist()), shape)
    mode = _CALIBRATION.get(setting("sPat", "ucRefScanMode"), "separate")
    return Encoding(matrix, grid, mode, mirrored=True)
