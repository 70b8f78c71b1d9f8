"""Measure again the constants of Mend's stages that were fitted, on clean heads at 2 mm."""

import argparse

import numpy as np
import pandas as pd
import torch

from mrmend.artifacts import corrupt
from mrmend.core.head import intensity_scale
from mrmend.mend.scan import load_shipped
from mrmend.mend.stages import ORDER
from mrmend.mend.training.patches import error_in_head
from mrmend.quality.ghosts import ghosts_in_air
from mrmend.scans.conform import conform
from mrmend.scans.io import read_scan

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("heads", nargs="+", help="scans of training subjects")
mend, spacing, rows = load_shipped(), (2.0, 2.0, 2.0), []
for seed, path in enumerate(parser.parse_args().heads):
    clean = torch.from_numpy(conform(read_scan(path), 128).voxels).contiguous()
    for style, name in ((style, name) for style in ("torchio", "scanner") for name in ORDER):
        spoiled = corrupt(clean, spacing, seed, [name], style=style)[0]
        result, findings = mend.repair(spoiled, spacing, [name])
        before, after = (error_in_head(volume, clean) for volume in (spoiled, result))
        for found in findings:
            row = {"artifact": name, "style": style, "severity": found["severity"]}
            row |= {"left": after / before, "left, in use": found["remaining"] / found["severity"]}
            row |= {"top": intensity_scale(result.numpy()), "error": before}
            rows.append(row | {"ghosts": max(ghosts_in_air(spoiled, spacing))[0]})
table = pd.DataFrame(rows)
print(table.groupby(["artifact", "style"])[["left", "left, in use"]].median().round(2))
noise, moved = (
    table.query("artifact == 'noise'"),
    table.query("artifact == 'motion' and style == 'scanner' and ghosts > 0.012"),
)
power, factor = np.polyfit(np.log(noise.severity), np.log(noise.left), 1)
print(f"noise: _LEFT = {np.exp(factor):.2f}, _LEFT_POWER = {-power:.2f}")
print(f"ringing: _HEAD_OVER_AIR = {(moved.error / moved.ghosts).median():.1f}")
print(f"bias: _LOSSY_TOP = {table[table.artifact.isin(['noise', 'anisotropy'])].top.median():.2f}")
