"""Mend, which finds each artifact in turn and inverts it. See `mrmend.mend.scan` to use it."""
