"""Artifacts as a scanner makes them, and what happens to its files afterwards.

Unless a comment names another source, ranges were set by hand to span common T1 protocols.
"""
