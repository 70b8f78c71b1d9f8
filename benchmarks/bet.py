"""Compare the built-in BET with FSL's masks, and time it once warm.

python benchmarks/bet.py FOLDER    # with NAME.nii.gz and FSL's NAME_mask.nii.gz for each scan
"""

import sys
import time
from pathlib import Path
from statistics import median

from mrmend.brainmask.strip import strip
from mrmend.core.metrics import dice
from mrmend.scans.io import read_scan, read_volume
from mrmend.scans.phantom import phantom

strip(phantom(0, voxel_mm=4)[0])
scores = []
for path in sorted(Path(sys.argv[1]).glob("*_mask.nii.gz")):
    scan = read_scan(path.with_name(path.name.replace("_mask", "")))
    start = time.perf_counter()
    mask = strip(scan, lowest=0)
    seconds = time.perf_counter() - start
    scores.append(dice(mask.voxels, read_volume(path).voxels > 0))
    print(f"{path.name}: {scan.spacing[0]:.0f} mm, Dice {scores[-1]:.4f}, {seconds:.2f} s")
print(f"Median Dice {median(scores):.4f}, lowest {min(scores):.4f}")
