"""Skull stripping, by FSL BET or by the built-in engine."""
