"""Remove artifacts from 3D head MRI, and compare the networks that do it."""

__version__ = "0.3.0"
