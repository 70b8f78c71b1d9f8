"""Files, seeds, geometry and image quality: what every other package builds on."""
