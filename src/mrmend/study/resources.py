"""What a job asks for. docs/cluster.md says which of these figures were measured."""

from typing import NamedTuple

from mrmend.core.files import Record
from mrmend.kspace import parse, sizes


class Cost(NamedTuple):
    """Of training on one sample on a CPU, at the default sizes, with a margin."""

    bytes_a_voxel: int
    seconds_a_megavoxel: float


_COSTS = {
    "g2l": Cost(1500, 0.7),
    "swin": Cost(1500, 0.7),
    "resnet": Cost(4000, 0.8),
    "densenet": Cost(3600, 0.9),
    "vnet": Cost(4000, 3.0),
    "unet": Cost(2700, 0.6),
    "mobilenet": Cost(1400, 1.5),
    "cyclegan": Cost(2800, 5.0),
    "bicyclegan": Cost(1800, 2.0),
    "mend": Cost(300, 0.1),
}
_UNKNOWN = Cost(4000, 2.0)
_BASE_MB, _CACHE_MB = 2000, 2100  # Python with torch; the loader's cache.
_VOLUME_BYTES = 120  # For each voxel, of a job that holds only a few volumes.
_GPU_SPEED_UP = 6  # Small, since the networks that run on a GPU are far wider.


def on_attempt(amount: int, attempt: int) -> int:
    """The amount, doubled for each attempt after the first."""
    return amount << (attempt - 1)


def shard_mb(resolution: int) -> int:
    """For a job that holds a few volumes at a time."""
    return _BASE_MB + _VOLUME_BYTES * resolution**3 // 2**20


def inference_mb(recipe: Record, gpu: bool) -> int:
    """The host's memory. With a GPU, activations are not in it."""
    return shard_mb(recipe["resolution"]) + _activations_mb(recipe) * (not gpu) // 3


def method_mb(resolution: int) -> int:
    """For a method with no recipe, as for the most demanding network."""
    return shard_mb(resolution) + _UNKNOWN.bytes_a_voxel * min(resolution, 160) ** 3 // 3 // 2**20


def training_mb(recipe: Record, gpu: bool) -> int:
    """On a GPU, a checkpoint's copies of the weights take the place of the activations."""
    activations = _activations_mb(recipe) * recipe["batch_size"]
    own = 8000 + activations // 8 if gpu else activations
    return shard_mb(recipe["resolution"]) + _CACHE_MB + own


def _activations_mb(recipe: Record) -> int:
    cost = _COSTS.get(recipe["network"], _UNKNOWN)
    return int(cost.bytes_a_voxel * recipe["resolution"] ** 3 // 2**20)


def shard_minutes(resolution: int, draws: int) -> int:
    """For up to about 40 test scans, each with its Bernoulli draws and eight single artifacts."""
    return 15 + round((draws + 8) * 10 * (resolution / 256) ** 3)


def training_minutes(recipe: Record, gpu: bool) -> int:
    """The budget, or an estimate for its steps, with a margin."""
    samples = (recipe["steps"] or 0) * recipe["batch_size"] * recipe["accumulation"]
    cost = _COSTS.get(recipe["network"], _UNKNOWN)
    seconds = samples * cost.seconds_a_megavoxel * recipe["resolution"] ** 3 / 1e6
    minutes = recipe["minutes"] or seconds / 60 / (_GPU_SPEED_UP if gpu else 1)
    return 20 + round(1.2 * minutes)


def kspace_minutes(settings: Record) -> int:
    """For 0.3 s a step at an eighth of full width, as on one CPU core."""
    each = [sizes(parse(n)[1], settings["steps"], settings["width"]) for n in settings["methods"]]
    seconds = sum(0.3 * steps * max(1, 8 * width) ** 2 for steps, width in each)
    return 15 + round(settings["subjects"] * settings["slices"] * seconds / 60)
