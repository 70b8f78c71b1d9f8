"""Figures, drawn from tables and volumes."""
