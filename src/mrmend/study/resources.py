"""What a job asks for. Memory grows with the voxels, and time with the scans of a shard."""

from mrmend.core.files import Record

_BYTES_A_VOXEL = {"volumes": 120, "inference": 1200, "training": 4000}


def memory_mb(kind: str, resolution: int) -> int:
    return 2000 + _BYTES_A_VOXEL[kind] * resolution**3 // 2**20


def shard_minutes(resolution: int, draws: int) -> int:
    """For up to about 40 test scans, each with its Bernoulli draws and eight single artifacts."""
    return 15 + round((draws + 8) * 10 * (resolution / 256) ** 3)


def training_minutes(recipe: Record) -> int:
    """The budget with a margin; under `steps`, for 2 s a sample at 256³, as on a GPU."""
    samples = (recipe["steps"] or 0) * recipe["batch_size"] * recipe["accumulation"]
    minutes = recipe["minutes"] or samples * 2 * (recipe["resolution"] / 256) ** 3 / 60
    return 20 + round(1.2 * minutes)


def kspace_minutes(settings: Record) -> int:
    """For 0.3 s a step at an eighth of full width, as on one CPU core."""
    steps = settings["subjects"] * settings["slices"] * len(settings["methods"]) * settings["steps"]
    return 15 + round(steps * 0.3 * max(1, 8 * settings["width"]) ** 2 / 60)
