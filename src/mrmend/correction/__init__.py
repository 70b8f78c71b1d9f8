"""Repair a user's own scans with a trained model, and show what was changed.

>>> from mrmend.correction import correct
>>> (report,) = correct("scan.nii.gz", "fixed.nii.gz")
>>> report["verdict"]
'improved'
"""

from mrmend.correction.batch import correct
from mrmend.correction.corrector import Corrector

__all__ = ["Corrector", "correct"]
