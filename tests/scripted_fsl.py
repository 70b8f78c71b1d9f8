"""A stand-in for FSL's `bet`, which checks how it is called and acts out its known failures."""

import sys

BET = f"""#!{sys.executable}
import os, sys
import nibabel, numpy

source, target, *options = sys.argv[1:]
assert options == ["-f", "0.50", "-m"], options
assert os.environ["FSLOUTPUTTYPE"] == "NIFTI_GZ" and os.environ["NIPYPE_NO_ET"] == "1"
assert os.path.exists(os.environ["FSLDIR"] + "/bin/bet2")
act = os.environ.get("BET_ACT")
if act == "silent" or " " in os.getcwd() + source + target or os.path.exists(source + ".gz"):
    sys.exit(0)
if act == "warning":
    print("warning: no such locale", file=sys.stderr)
image = nibabel.load(source)
voxels = image.get_fdata()
assert nibabel.aff2axcodes(image.affine) == ("R", "A", "S")
if act == "crash" or (act == "fussy" and voxels.min() < 0) or not voxels.any():
    sys.exit("bet2: Segmentation fault")
mask = {{"huge": voxels > -1e9, "empty": voxels > 1e9}}.get(act, voxels > 0.55 * voxels.max())
for name, content in ((target, voxels * mask), (target.replace(".nii", "_mask.nii"), mask)):
    nibabel.save(nibabel.Nifti1Image(content.astype("f4"), image.affine), name)
if act == "truncated":
    os.truncate(target.replace(".nii", "_mask.nii"), 200)
"""


def install(prefix):
    (prefix / "bin").mkdir(parents=True)
    for name in ("bet", "bet2", "remove_ext", "imtest"):
        (prefix / "bin" / name).write_text(BET)
        (prefix / "bin" / name).chmod(0o755)
    return prefix / "bin"
