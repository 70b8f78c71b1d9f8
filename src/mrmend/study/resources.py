"""What a job asks for. docs/cluster.md says which of these figures were measured."""

from typing import NamedTuple

from mrmend.core.files import Record
from mrmend.kspace import parse, sizes


class Cost(NamedTuple):
    """Of training on one sample on a CPU, at the default sizes, with a margin."""

    bytes_a_voxel: int
    seconds_a_megavoxel: float
    passes: int = 1  # Through the network, or through others that are as large.


class Size(NamedTuple):
    """What `mrmend.training.counting.count` gives."""

    parameters: int = 0
    activation_bytes: int = 0
    operations: int = 0


_COSTS = {
    "g2l": Cost(1500, 0.7),
    "swin": Cost(1500, 0.7),
    "resnet": Cost(4000, 0.8),
    "densenet": Cost(3600, 0.9),
    "vnet": Cost(4000, 3.0),
    "unet": Cost(2700, 0.6),
    "mobilenet": Cost(1400, 1.5),
    "cyclegan": Cost(2800, 5.0, 6),
    "bicyclegan": Cost(1800, 2.0, 2),
    "mend": Cost(300, 0.1),
}
_UNKNOWN = Cost(4000, 2.0)
_BASE_MB, _CACHE_MB = 2000, 2100  # Python with torch; the loader's cache.
_VOLUME_BYTES = 120  # For each voxel, of a job that holds only a few volumes.
_CUDA_MB = 4000  # Of the host's memory, for CUDA's libraries. An estimate.
# Bytes a parameter on the host: a file and a network; and with gradients, moments and the best.
_LOADING, _TRAINING = 8, 24
# Operations a second: of one core, as measured on an AMD EPYC; and of a GPU, as a cautious guess.
_CORE_SPEED, _GPU_SPEED = 4e10, 1e13
_GPU_SPEED_UP = 6  # Over a CPU, for networks too small to keep a GPU busy. A guess.
# Up to these, a job's start rivals its training, and two trainings fit any machine's memory.
_BRIEF_STEPS, _SMALL_SIDE = 100, 64


def on_attempt(amount: int, attempt: int) -> int:
    """The amount, doubled for each attempt after the first."""
    return amount << (attempt - 1)


def shard_mb(resolution: int) -> int:
    """For a job that holds a few volumes at a time."""
    return _BASE_MB + _VOLUME_BYTES * resolution**3 // 2**20


def inference_mb(recipe: Record, size: Size, gpu: bool) -> int:
    """The host's memory. With a GPU, activations are not in it."""
    own = _CUDA_MB if gpu else _activations_mb(recipe, size.activation_bytes / 3, 1 / 3)
    return shard_mb(recipe["resolution"]) + _LOADING * size.parameters // 2**20 + own


def method_mb(resolution: int) -> int:
    """For a method with no recipe, as for the most demanding network."""
    return shard_mb(resolution) + _UNKNOWN.bytes_a_voxel * min(resolution, 160) ** 3 // 3 // 2**20


def training_mb(recipe: Record, size: Size, gpu: bool) -> int:
    """With a GPU, the host holds the best weights, and reads a checkpoint."""
    kept = size.activation_bytes * _cost(recipe).passes * (0.6 if recipe["checkpointing"] else 1.5)
    activations = _activations_mb(recipe, kept, 1) * recipe["batch_size"]
    weights = (2 * _LOADING if gpu else _TRAINING) * size.parameters // 2**20
    return shard_mb(recipe["resolution"]) + _CACHE_MB + weights + (_CUDA_MB if gpu else activations)


def _cost(recipe: Record) -> Cost:
    return _COSTS.get(recipe["network"], _UNKNOWN)


def _activations_mb(recipe: Record, counted: float, usual_share: float) -> int:
    usual = _cost(recipe).bytes_a_voxel * recipe["resolution"] ** 3
    return int(max(usual * usual_share, counted) // 2**20)


def shard_minutes(resolution: int, draws: int) -> int:
    """For up to about 40 test scans, each with its Bernoulli draws and eight single artifacts."""
    return 15 + round((draws + 8) * 10 * (resolution / 256) ** 3)


def pass_seconds(recipe: Record, size: Size, cores: int | None) -> float:
    """For one pass over one volume: on this many cores, or with None on a GPU."""
    usual = _cost(recipe).seconds_a_megavoxel * recipe["resolution"] ** 3 / 3e6
    usual /= _cost(recipe).passes * (min(cores, 4) / 2 if cores else _GPU_SPEED_UP)
    return float(max(usual, size.operations / (_CORE_SPEED * cores if cores else _GPU_SPEED)))


def training_seconds(recipe: Record, size: Size, cores: int | None) -> float:
    """The budget, or an estimate for its steps. The gradient costs two more passes."""
    samples = (recipe["steps"] or 0) * recipe["batch_size"] * recipe["accumulation"]
    passes = samples * _cost(recipe).passes * (3 + recipe["checkpointing"])
    return float(60 * (recipe["minutes"] or 0) or passes * pass_seconds(recipe, size, cores))


def training_minutes(recipe: Record, size: Size, gpu: bool) -> int:
    """With a margin."""
    return 20 + round(1.2 * training_seconds(recipe, size, None if gpu else 2) / 60)


def trainings_at_once(settings: Record, trainings: int) -> int:
    """On a CPU. One that is undisturbed has times that compare; brief ones are mostly start-up."""
    is_brief = not settings["minutes"] and settings["steps"] <= _BRIEF_STEPS
    return 2 if trainings > 1 and is_brief and max(settings["resolutions"]) <= _SMALL_SIDE else 1


def kspace_minutes(settings: Record) -> int:
    """For 0.3 s a step at an eighth of full width, as on one CPU core."""
    each = [sizes(parse(n)[1], settings["steps"], settings["width"]) for n in settings["methods"]]
    seconds = sum(0.3 * steps * max(1, 8 * width) ** 2 for steps, width in each)
    return 15 + round(settings["subjects"] * settings["slices"] * seconds / 60)
