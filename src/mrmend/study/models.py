"""From the config's `models`, `networks` and `training` to one recipe for each training."""

import re
from collections.abc import Collection
from dataclasses import asdict, dataclass

from mrmend.core.config import packaged_config
from mrmend.core.errors import MrmendError, unknown_choice
from mrmend.core.files import Record
from mrmend.core.hashing import digest
from mrmend.evaluation import UNCORRECTED
from mrmend.networks.registry import REGISTRY, Entry, Revisions, objective_path
from mrmend.study.settings import at, merge
from mrmend.study.sources import function_digest, source_digest
from mrmend.training.recipe import Recipe

_OVERRIDES = ("learning_rate", "betas", "checkpointing", "batch_size", "validations")
_RESERVED = ("class", "base", "label", "objective", *_OVERRIDES)
_SUPERVISED = dict.fromkeys(("loss", "floor", "optimiser"))  # The keys of that objective.


@dataclass(frozen=True)
class Model:
    """`options` is its entry under `networks`. `source` hashes a user's own network or loss."""

    name: str
    label: str
    network: str
    options: Record
    source: str

    @property
    def is_built_in(self) -> bool:
        return self.network in REGISTRY

    @property
    def revisions(self) -> Revisions:
        return REGISTRY.get(self.network, Entry).revisions

    def recipe(self, settings: Record, resolution: int, repeat: int) -> Record:
        """The fields of a `Recipe`. A learning rate that is still to be tuned is 0."""
        options, training = at(self.options, resolution), at(settings["training"], resolution)
        objective = {key: training.pop(key) for key in ("loss", "floor")}
        if not _is_supervised(self.network):
            objective = {}
        training |= {key: options[key] for key in _OVERRIDES if options.get(key) is not None}
        recipe = Recipe(
            network=self.network,
            arguments={key: value for key, value in options.items() if key not in _RESERVED},
            objective=objective | options.get("objective", {}),
            resolution=resolution,
            artifacts=settings["artifacts"],
            seed=settings["seed"],
            repeat=repeat,
            steps=None if settings["minutes"] else settings["steps"],
            minutes=settings["minutes"],
            **{"learning_rate": 0.0} | training,
        )
        return asdict(recipe)

    def is_tuned(self, settings: Record) -> bool:
        """Whether trials choose its learning rate."""
        return bool(settings["tune"] or self.options.get("learning_rate") is None)


def models_of(settings: Record, methods: Collection[str] = ()) -> dict[str, Model]:
    """The models that train, with every name, key and size checked. The others are `methods`."""
    networks = settings["networks"]
    defaults = packaged_config()["networks"]
    entries = {name: _entry(name, networks, defaults) for name in networks}
    models = {}
    for name in settings["models"]:
        if name not in entries:
            if name in methods:
                continue
            raise unknown_choice("model", name, [*entries, *methods])
        network, options = entries[name]
        label = options.get("label") or (REGISTRY[name].label if name in REGISTRY else name)
        source = "" if network in REGISTRY else source_digest(network)
        loss = options.get("objective", {}).get("loss", settings["training"]["loss"])
        if ":" in loss and _is_supervised(network):
            source = digest(source, function_digest(loss))
        models[name] = Model(name, label, network, options, source)
        for resolution in settings["resolutions"]:
            if network in REGISTRY and (check := REGISTRY[network].check):
                try:
                    check(resolution, at(options, resolution))
                except MrmendError as error:
                    raise MrmendError(
                        f"`networks.{name}` at resolution {resolution}: {error}"
                    ) from None
    return models


def check_name(name: str) -> None:
    if name == UNCORRECTED or not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise MrmendError(f"'{name}' cannot name a model. Use letters, digits and underscores.")


def _is_supervised(network: str) -> bool:
    return objective_path(network).endswith(":Supervised")


def _entry(name: str, networks: Record, defaults: Record) -> tuple[str, Record]:
    options = networks[name]
    check_name(name)
    if name in REGISTRY and ("class" in options or "base" in options):
        raise MrmendError(f"'{name}' is built in. Give your own model another name.")
    if "class" in options:
        _check_keys(f"{name}.objective", options.get("objective", {}), _SUPERVISED)
        return options["class"], options
    network = options.get("base", name)
    if network not in REGISTRY:
        error = unknown_choice("model under `networks`:", network, REGISTRY)
        raise MrmendError(f"{error} A model of your own needs `class` or `base`.")
    options = merge({k: v for k, v in networks[network].items() if k != "label"}, options)
    known = defaults[network] | ({"objective": _SUPERVISED} if _is_supervised(network) else {})
    _check_keys(name, options, dict.fromkeys(_RESERVED[1:]) | known)
    _check_keys(f"{name}.objective", options.get("objective", {}), known["objective"])
    return network, options


def _check_keys(where: str, options: Record, known: Record) -> None:
    for key, value in options.items():
        if key not in known:
            raise unknown_choice(f"key in `networks.{where}`:", key, known)
        example = at(known[key], 0)
        for item in value.values() if isinstance(value, dict) else [value]:
            if key not in _RESERVED and not _is_like(item, example):
                raise MrmendError(
                    f"Invalid `networks.{where}.{key}`: {item!r} should be like {example!r}."
                )


def _is_like(value: object, example: object) -> bool:
    if type(example) is int:
        return type(value) is int and value >= min(1, example)
    if type(example) is float:
        return type(value) in (int, float)
    return example is None or type(value) is type(example)
