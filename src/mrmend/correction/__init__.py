"""Check and repair a user's own scans, and show what was found and changed.

>>> from mrmend.correction import check, correct
>>> (row,) = check("scan.nii.gz", "quality")
>>> (report,) = correct("scan.nii.gz", "fixed.nii.gz")
>>> row["verdict"], report["verdict"]
('doubtful', 'improved')
"""

from mrmend.correction.batch import correct
from mrmend.correction.checking import check, check_scan
from mrmend.correction.corrector import Corrector

__all__ = ["Corrector", "check", "check_scan", "correct"]
