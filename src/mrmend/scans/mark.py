"""What a repaired scan's header says, so that it is never taken for one that was acquired so."""

import re
from typing import NamedTuple

_TEXT = re.compile(
    r"repaired by mrmend(?:; motion was (\d\.\d+))?(?:; (\d\.\d+) is left)?"
    r"(?:; noise was (\d\.\d+))?"
)


class Mark(NamedTuple):
    """The `motion` that was flagged before the repair, and the least that the repair has `left`.

    `noise` is that of a scan before it was denoised. Each is 0 if there is nothing to tell.
    """

    motion: float = 0.0
    left: float = 0.0
    noise: float = 0.0

    @classmethod
    def read(cls, description: str) -> Mark | None:
        """None for any other description."""
        found = _TEXT.fullmatch(description)
        return cls(*map(float, found.groups(0))) if found else None

    def __str__(self) -> str:
        motion = f"; motion was {min(self.motion, 9):.4f}" * bool(self.motion)
        left = f"; {min(self.left, 9):.5f} is left" * bool(self.left)
        noise = f"; noise was {min(self.noise, 9):.5f}" * bool(self.noise)
        return f"repaired by mrmend{motion}{left}{noise}"
