"""One training loop, its objectives, its checkpoints, and inference."""
