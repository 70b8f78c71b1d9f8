import resource
import subprocess
import sys
import time
from collections import Counter
from dataclasses import asdict
from itertools import islice
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from support import small_recipe

from mrmend.core.errors import MrmendError
from mrmend.core.files import read_json, write_json
from mrmend.training import loop, store
from mrmend.training.loader import Loader
from mrmend.training.progress import Progress
from mrmend.training.trainer import Trainer
from mrmend.training.weights import load_network, read_tensors, save_weights, write_tensors

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setattr("mrmend.runtime.devices.best_device", lambda index=0: CPU)


def interrupt(monkeypatch, recipe, scans, folder, at_step):
    step = Trainer.step

    def failing(self, number, *rest):
        if number == at_step:
            raise KeyboardInterrupt
        return step(self, number, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "step", failing)
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(loop, "CHECKPOINT_SHARE", torch.inf)
        store.trained("model", recipe, scans, folder)


@pytest.mark.parametrize("model", ["g2l", "cyclegan", "bicyclegan", "mend"])
def test_resuming_gives_the_same_weights(model, conformed, tmp_path, monkeypatch, messages):
    recipe = small_recipe(model, steps=6, validations=1)
    whole = store.trained(model, recipe, conformed, tmp_path / "whole")
    interrupt(monkeypatch, recipe, conformed, tmp_path / "parts", at_step=3)
    resumed = store.trained(model, recipe, conformed, tmp_path / "parts")
    assert "resuming at step 3" in messages.text
    torch.testing.assert_close(
        load_file(resumed["weights"]), load_file(whole["weights"]), rtol=0, atol=0
    )


def test_a_slow_checkpoint_is_not_written_at_every_step(conformed, tmp_path, monkeypatch):
    """On a clock by which a step takes 10 s, and a checkpoint 100."""
    clock = Counter()
    monkeypatch.setattr(time, "monotonic", lambda: 10 * clock["steps"] + 100 * clock["writes"])
    monkeypatch.setattr(Trainer, "step", lambda *given: clock.update(["steps"]) or 1.0)
    monkeypatch.setattr(loop.Run, "_checkpoint", lambda _: clock.update(["writes"]))
    store.trained("unet", small_recipe("unet", steps=1000), conformed, tmp_path)
    assert clock == {"steps": 1000, "writes": 5}


def test_a_truncated_checkpoint_is_set_aside(conformed, tmp_path, monkeypatch, messages):
    recipe = small_recipe("g2l")
    interrupt(monkeypatch, recipe, conformed, tmp_path, at_step=2)
    (checkpoint,) = tmp_path.glob("*/checkpoint.safetensors")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    checkpoint.with_name("earlier.safetensors").write_bytes(b"")
    assert store.trained("g2l", recipe, conformed, tmp_path)["steps"] == 4
    assert "starting afresh" in messages.text


def test_a_damaged_checkpoint_costs_only_its_own_steps(conformed, tmp_path, monkeypatch, messages):
    recipe = small_recipe("g2l")
    whole = store.trained("g2l", recipe, conformed, tmp_path / "whole")
    interrupt(monkeypatch, recipe, conformed, tmp_path / "parts", at_step=3)
    next(tmp_path.glob("parts/*/checkpoint.safetensors")).write_bytes(b"\0" * 100)
    resumed = store.trained("g2l", recipe, conformed, tmp_path / "parts")
    assert "resuming at step 2" in messages.text
    assert (
        Path(resumed["weights"]).read_bytes()[-999:] == Path(whole["weights"]).read_bytes()[-999:]
    )


def test_another_runs_checkpoint_is_never_resumed(conformed, tmp_path, monkeypatch, messages):
    for name, seed in (("own", 0), ("other", 1)):
        interrupt(monkeypatch, small_recipe("g2l", seed=seed), conformed, tmp_path / name, 1)
    own, other = (next(tmp_path.glob(f"{name}/*/checkpoint*")) for name in ("own", "other"))
    other.replace(own)
    store.trained("g2l", small_recipe("g2l"), conformed, tmp_path / "own")
    assert ("other settings" in messages.text, "resuming" in messages.text) == (True, False)


def test_minutes_already_spent_count(conformed, tmp_path, monkeypatch):
    recipe = small_recipe("g2l", steps=None, minutes=60)
    interrupt(monkeypatch, recipe, conformed, tmp_path, at_step=1)
    (path,) = tmp_path.glob("*/checkpoint.safetensors")
    tensors, about = read_tensors(path, "checkpoint")
    about["progress"]["seconds"] = 3600
    write_tensors(path, "checkpoint", tensors, about)
    assert store.trained("g2l", recipe, conformed, tmp_path)["steps"] == 2


def test_a_full_disk_leaves_no_result_and_loses_no_checkpoint(
    conformed, tmp_path, monkeypatch, messages
):
    recipe = small_recipe("g2l")
    interrupt(monkeypatch, recipe, conformed, tmp_path, at_step=2)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            store.trained("g2l", recipe, conformed, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not [*tmp_path.glob("*/weights*"), *tmp_path.glob("*/.partial*")]
    assert store.trained("g2l", recipe, conformed, tmp_path)["steps"] == 4
    assert messages.text.count("resuming at step 2") == 2


def test_the_best_validation_is_kept_and_not_the_last(conformed, tmp_path, monkeypatch):
    scores, states = iter([20.0, 30.0, 25.0, 24.0]), []

    def validate(self, batches):
        states.append({name: t.clone() for name, t in self.network.state_dict().items()})
        return next(scores)

    monkeypatch.setattr(Trainer, "validate", validate)
    summary = store.trained("g2l", small_recipe("g2l", validations=4), conformed, tmp_path)
    assert (summary["best_step"], summary["still_improving"]) == (2, False)
    torch.testing.assert_close(load_file(summary["weights"]), states[1], rtol=0, atol=0)


def test_test_scans_influence_nothing_and_other_data_is_another_model(conformed, tmp_path):
    recipe = small_recipe("g2l", steps=1)
    first = store.trained("g2l", recipe, conformed, tmp_path)
    unreadable = {"scan": "new", "key": "", "split": "test", "clean": "nowhere.nii"}
    assert store.trained("g2l", recipe, [*conformed, unreadable], tmp_path) == first
    assert store.trained("g2l", recipe, conformed[1:], tmp_path)["weights"] != first["weights"]
    assert Path(first["weights"]).exists()


def test_minutes_override_steps(conformed, tmp_path):
    summary = store.trained(
        "g2l", small_recipe("g2l", steps=None, minutes=0.03), conformed, tmp_path
    )
    assert summary["curve"][-1]["fraction"] >= 1 > summary["curve"][-2]["fraction"]
    assert summary["seconds"] > 1


def test_divergence_is_reported(conformed, tmp_path, monkeypatch, messages):
    monkeypatch.setattr(
        "mrmend.networks.art.G2LArt.forward",
        lambda self, x: x * self.core[0].attention.qkv.bias[0] / 0,
    )
    summary = store.trained("g2l", small_recipe("g2l", steps=500), conformed, tmp_path)
    assert summary["diverged"]
    assert summary["steps"] < 50
    assert "DIVERGED" in messages.text


def test_tuning_picks_the_rate_with_the_best_validation(conformed, tmp_path):
    write_json(scans := tmp_path / "scans.json", conformed)
    recipe, trials = asdict(small_recipe("unet", steps=24)), tmp_path / "trials.json"
    store.tune("unet", recipe, [1e-7, 3e-3], 0.5, [scans], tmp_path, trials)
    store.train("unet", recipe, [trials], [scans], tmp_path, tmp_path / "model.json")
    (model,) = read_json(tmp_path / "model.json")
    assert (model["learning_rate"], model["steps"]) == (3e-3, 24)
    assert [trial["steps"] for trial in model["trials"]] == [12, 12]


def test_every_model_sees_the_same_fresh_draws(conformed):
    def first(model, count, paired=True, **changes):
        return list(
            islice(Loader(small_recipe(model, **changes), conformed, CPU).batches(0, paired), count)
        )

    paired, unpaired = first("g2l", 12), first("cyclegan", 12, paired=False)
    for a, b in zip(paired, unpaired, strict=True):
        assert torch.equal(a.corrupted, b.corrupted)
        assert not torch.equal(a.clean, b.clean)
    records = [str(batch.applied) for batch in paired if batch.applied[0]]
    assert len(set(records)) == len(records) > 3
    assert [b.applied for b in first("g2l", 12, repeat=1)] != [b.applied for b in paired]


def test_the_schedule_warms_up_and_decays():
    recipe = small_recipe("g2l", steps=1000, learning_rate=1.0)
    rates = [Progress(step=step).learning_rate(recipe) for step in (0, 25, 50, 500, 999)]
    assert rates == pytest.approx([0.02, 0.5, 1, 0.5, 0], abs=0.01)


def test_weights_describe_themselves_and_run_no_foreign_code(tmp_path):
    recipe, path, volume = (
        small_recipe("swin"),
        tmp_path / "w.safetensors",
        torch.rand(1, 1, 32, 32, 32),
    )
    network = Trainer(recipe, CPU).network
    save_weights(path, network.state_dict(), recipe)
    assert torch.equal(load_network(path)(volume), network(volume))
    assert read_tensors(path, "weights")[1]["voxel_mm"] == [8, 8, 8]
    save_weights(path, {}, small_recipe("swin", network="builtins:print"))
    with pytest.raises(MrmendError, match="not part of mrmend"):
        load_network(path)
    torch.save(network.state_dict(), path)
    with pytest.raises(MrmendError, match="safetensors"):
        load_network(path)


@pytest.mark.parametrize(
    ("modules", "heavy"),
    [
        (
            "training.store evaluation.reconstruction networks.art",
            "torchio nipype pandas monai snakemake",
        ),
        ("study.session study.resources", "torch pandas numba nibabel scipy snakemake"),
        ("cli", "numpy"),
    ],
)
def test_imports_stay_light(modules, heavy):
    imports = ", ".join(f"mrmend.{module}" for module in modules.split())
    code = f"import sys, {imports}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not set(heavy.split()) & set(loaded.stdout.split())
