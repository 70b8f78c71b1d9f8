"""Subject names for DICOM patient ids, and the secret salt that keeps them from being guessed."""

import hashlib
import hmac
import re
import secrets
from contextlib import suppress
from pathlib import Path

from mrmend.cohorts.split import side_of
from mrmend.core.errors import MrmendError
from mrmend.core.files import Record, StrPath, atomic

SALT_FILE = ".mrmend-salt"
_PLACEHOLDER_ID = re.compile(r"(anon[a-z]*|sample|unknown|none|test|removed|patient|0*|x*)", re.I)
_SALT = re.compile(rb"\S{16,1024}")


def pseudonym(patient_id: str, salt: bytes | None) -> Record:
    """The `subject` for an id, and its `hashed_split`, which is the same with any salt.

    It is empty for a placeholder. Cohorts that 0.3.0 or earlier converted have no salt.
    """
    if _PLACEHOLDER_ID.fullmatch(patient_id.strip()):
        return {}
    key = hashlib.pbkdf2_hmac("sha256", patient_id.strip().encode(), b"mrmend subject", 200_000)
    unsalted = f"dicom-{key.hex()[:10]}"
    if salt is None:
        return {"subject": unsalted}
    salted = hmac.digest(salt, key, "sha256").hex()[:10]
    return {"subject": f"dicom-{salted}", "hashed_split": side_of(unsalted)}


def make_salt(path: Path) -> None:
    """Write a salt that only its owner can read, unless there is one."""
    if path.exists():
        return
    with atomic(path) as partial:
        partial.touch()
        with suppress(OSError):  # Some file systems have no permissions.
            partial.chmod(0o600)
        partial.write_text(secrets.token_hex(32) + "\n")


def read_salt(path: StrPath) -> bytes:
    with Path(path).open("rb") as file:
        salt = file.read(2048).strip()
    if not _SALT.fullmatch(salt):
        raise MrmendError(f"'{path}' is not a salt: one word of 16 to 1,024 characters.")
    return salt
